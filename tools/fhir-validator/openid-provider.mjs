// An OpenID provider for the tests: oidc-provider, with a sign-in page that asks only for an account's id.
import { generateKeyPairSync } from "node:crypto";
import Provider from "oidc-provider";

const { port, client, accounts } = JSON.parse(process.argv[2]);
const key = generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" });

const provider = new Provider(`http://localhost:${port}`, {
  clients: [client],
  jwks: { keys: [key] },
  pkce: { required: () => true },
  claims: { profile: ["name", "preferred_username"], groups: ["groups"] },
  conformIdTokenClaims: false,
  features: { devInteractions: { enabled: false } },
  findAccount: (_, sub) => ({ accountId: sub, claims: (use) => ({ sub, ...accounts[sub][use] }) }),
  async loadExistingGrant({ oidc }) {
    const grant = new oidc.provider.Grant({ clientId: oidc.client.clientId, accountId: oidc.session.accountId });
    grant.addOIDCScope("openid profile groups");
    await grant.save();
    return grant;
  },
});

provider.use(async (context, next) => {
  if (!context.path.startsWith("/interaction/")) return next();
  const { account } = context.query;
  if (account === undefined) {
    context.type = "html";
    context.body = `<title>Hospital</title><form><label>Account <input name="account"></label></form>`;
    return;
  }
  const result = account in accounts ? { login: { accountId: account } } : { error: "access_denied" };
  context.redirect(await provider.interactionResult(context.req, context.res, result));
});

provider.listen(port, "127.0.0.1");

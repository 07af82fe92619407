# Sign-in at the hospital's OpenID provider. Put the client's secret in secrets/oidc_client_secret (mode 644),
# and in site.env SLEEPBOUNDS_BASE_URL, SLEEPBOUNDS_OIDC_ISSUER, SLEEPBOUNDS_OIDC_CLIENT_ID and
# SLEEPBOUNDS_OIDC_GROUPS. Then copy this file to compose.override.yaml, or add it to the one that you have.
services:
  web:
    environment:
      SLEEPBOUNDS_OIDC_CLIENT_SECRET_FILE: /run/secrets/oidc_client_secret
    secrets: [oidc_client_secret]

secrets:
  oidc_client_secret: {file: secrets/oidc_client_secret}

// Medplum's in-memory FHIR server, on loopback. Prints its port. Each first path segment is a server of its own.
import http from 'node:http';
import { getStatus, indexSearchParameterBundle, indexStructureDefinitionBundle } from '@medplum/core';
import { readJson } from '@medplum/definitions';
import { FhirRouter, MemoryRepository } from '@medplum/fhir-router';

indexStructureDefinitionBundle(readJson('fhir/r4/profiles-types.json'));
indexStructureDefinitionBundle(readJson('fhir/r4/profiles-resources.json'));
indexSearchParameterBundle(readJson('fhir/r4/search-parameters.json'));

// Without this a transaction is run as a batch, and Medplum's limits on one do not apply.
const config = { transactions: true };
const router = new FhirRouter();
const repositories = new Map();

const server = http.createServer(async (request, response) => {
  const [, name, url] = request.url.match(/^\/([^/?]*)\/?(.*)$/);
  if (!repositories.has(name)) repositories.set(name, new MemoryRepository());
  const text = Buffer.concat(await request.toArray()).toString();
  const body = text ? JSON.parse(text) : undefined;
  const { method, headers } = request;
  const [outcome, resource] = await router.handleRequest(
    { method, url, pathname: '', params: {}, query: {}, headers, body, config },
    repositories.get(name)
  );
  const status = getStatus(outcome);
  if (status === 201) response.setHeader('Location', `${resource.resourceType}/${resource.id}`);
  response.writeHead(status, { 'Content-Type': 'application/fhir+json' });
  response.end(JSON.stringify(resource ?? outcome));
});
server.listen(0, '127.0.0.1', () => console.log(server.address().port));

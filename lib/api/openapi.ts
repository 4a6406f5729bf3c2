import { type OpenAPI, OpenAPIGenerator } from '@orpc/openapi';
import { traverseContractProcedures } from '@orpc/server';
import { ZodToJsonSchemaConverter } from '@orpc/zod/zod4';
import { errorStatuses } from '@/lib/domain/errors';
import { router } from '@/lib/operations/router';
import { version } from '@/package.json';

const errorSchema: OpenAPI.SchemaObject = {
  type: 'object',
  required: ['code', 'message'],
  properties: {
    code: { type: 'string', enum: [...Object.keys(errorStatuses), 'INTERNAL'] },
    message: { type: 'string', description: 'What was found and what to do' },
    detail: { type: 'object' },
  },
};

const errorResponse: OpenAPI.ResponseObject = {
  description: 'An error',
  content: { 'application/json': { schema: { $ref: '#/components/schemas/Error' } } },
};

async function generate(): Promise<OpenAPI.Document> {
  const document = await new OpenAPIGenerator({ schemaConverters: [new ZodToJsonSchemaConverter()] }).generate(router, {
    info: { title: 'Outdeck', version },
    servers: [{ url: '/api/v1' }],
    security: [{ token: [] }],
    components: { securitySchemes: { token: { type: 'http', scheme: 'bearer' } }, schemas: { Error: errorSchema } },
  });
  const roles = new Map<string | undefined, string>();
  traverseContractProcedures({ router, path: [] }, ({ contract, path }) => {
    roles.set(path.join('.'), contract['~orpc'].meta.role);
  });
  const methods = Object.values(document.paths ?? {}).flatMap((item) => Object.values(item ?? {}));
  for (const method of methods as OpenAPI.OperationObject[]) {
    const role = roles.get(method.operationId);
    Object.assign(method, {
      'x-role': role,
      description: [method.description, `Needs the ${role} role.`].filter(Boolean).join(' '),
      responses: { ...method.responses, default: errorResponse },
    });
  }
  return document;
}

let generated: Promise<OpenAPI.Document> | undefined;

/** The API's description, made from the operations themselves. */
export function openApiDocument(): Promise<OpenAPI.Document> {
  generated ??= generate();
  return generated;
}

import { writeFileSync } from 'node:fs';
import { execaSync } from 'execa';
import { fileJsonSchema } from '@/lib/domain/subscriptions/file';

const PATH = 'docs/outdeck.schema.json';

writeFileSync(PATH, JSON.stringify(fileJsonSchema(), null, 2));
execaSync('biome', ['format', '--write', PATH], { preferLocal: true });

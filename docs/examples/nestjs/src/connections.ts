import postgres from 'postgres';

export const urls = { databaseUrl: process.env.DATABASE_URL, redisUrl: process.env.REDIS_URL };

export const sql = postgres(urls.databaseUrl ?? '');

import { PrismaPg } from '@prisma/adapter-pg';
import { installInbox } from 'outdeck-sdk';
import { poolConfig } from '@/lib/store/connection';
import { type Prisma, PrismaClient } from '../generated/client';
import { products } from './catalogue';

export type Shop = PrismaClient;
export type ShopTransaction = Prisma.TransactionClient;

const OPENING_STOCK = 1_000_000;

/** The tables of schema.prisma, as SQL, because Prisma's schema engine is not installed with Outdeck. */
const TABLES = `DO $$ BEGIN
  PERFORM pg_advisory_xact_lock(hashtext('mugshop'));
  IF to_regclass('mugshop.orders') IS NOT NULL THEN RETURN; END IF;
  CREATE SCHEMA IF NOT EXISTS mugshop;
  CREATE TYPE mugshop.order_status AS ENUM ('PROCESSING', 'PLACED', 'CANCELLED');
  CREATE TYPE mugshop.parcel_status AS ENUM ('PACKED', 'SHIPPED', 'KEPT');
  CREATE TABLE mugshop.products (
    sku text PRIMARY KEY, name text NOT NULL, cents integer NOT NULL, stock integer NOT NULL
  );
  CREATE TABLE mugshop.orders (
    id serial PRIMARY KEY,
    created_at timestamptz(3) NOT NULL DEFAULT CURRENT_TIMESTAMP,
    status mugshop.order_status NOT NULL DEFAULT 'PROCESSING',
    sku text NOT NULL REFERENCES mugshop.products ON DELETE RESTRICT ON UPDATE CASCADE,
    quantity integer NOT NULL,
    cents integer NOT NULL,
    email text NOT NULL
  );
  CREATE TABLE mugshop.parcels (
    id serial PRIMARY KEY,
    order_id integer NOT NULL REFERENCES mugshop.orders ON DELETE RESTRICT ON UPDATE CASCADE,
    packed_at timestamptz(3) NOT NULL DEFAULT CURRENT_TIMESTAMP,
    status mugshop.parcel_status NOT NULL DEFAULT 'PACKED'
  );
  CREATE TABLE mugshop.emails (
    id serial PRIMARY KEY,
    order_id integer NOT NULL REFERENCES mugshop.orders ON DELETE RESTRICT ON UPDATE CASCADE,
    "to" text NOT NULL,
    subject text NOT NULL
  );
  CREATE TABLE mugshop.refunds (
    id serial PRIMARY KEY,
    order_id integer NOT NULL REFERENCES mugshop.orders ON DELETE RESTRICT ON UPDATE CASCADE,
    cents integer NOT NULL
  );
  CREATE TABLE mugshop.outages (queue text PRIMARY KEY);
  CREATE INDEX ON mugshop.parcels (order_id);
  CREATE INDEX ON mugshop.parcels (status, packed_at);
  CREATE INDEX ON mugshop.emails (order_id);
  CREATE INDEX ON mugshop.refunds (order_id);
END $$`;

export function openShop(databaseUrl: string): Shop {
  return new PrismaClient({
    adapter: new PrismaPg({ ...poolConfig(databaseUrl), application_name: 'mugshop' }),
    transactionOptions: { maxWait: 30_000, timeout: 30_000 },
  });
}

/** Creates the shop's tables, its products and its inbox, where they are missing. */
export async function installShop(shop: Shop): Promise<void> {
  await shop.$executeRawUnsafe(TABLES);
  await installInbox(shop);
  const data = products.map((product) => ({ ...product, stock: OPENING_STOCK }));
  await shop.product.createMany({ data, skipDuplicates: true });
}

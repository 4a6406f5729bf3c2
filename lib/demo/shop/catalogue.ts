import { randomInt } from 'node:crypto';

export const products = [
  { sku: 'enamel-mug', name: 'Enamel mug', cents: 1_400 },
  { sku: 'stoneware-mug', name: 'Stoneware mug', cents: 2_200 },
  { sku: 'espresso-cup', name: 'Espresso cup', cents: 950 },
  { sku: 'travel-mug', name: 'Travel mug', cents: 2_900 },
  { sku: 'glass-mug', name: 'Glass mug', cents: 1_650 },
  { sku: 'teapot', name: 'Teapot', cents: 4_800 },
] as const;

export interface Basket {
  sku: string;
  quantity: number;
  email: string;
}

export function randomBasket(domain = 'example.com'): Basket {
  const { sku } = products[randomInt(products.length)] ?? products[0];
  return { sku, quantity: randomInt(1, 4), email: `customer-${randomInt(1, 1_000)}@${domain}` };
}

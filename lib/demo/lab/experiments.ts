import type { ExperimentName } from '@/lib/domain/demo';
import { cancelOrder, placeOrder, saveOrder } from '../shop/orders';
import { basket } from './actor';
import type { Bench } from './bench';

/** An order from some time ago, whose own messages are history. */
function earlierOrder({ shop }: Bench): Promise<{ id: number }> {
  return shop.$transaction(async (tx) => {
    const { id } = await saveOrder(tx, basket);
    return tx.order.update({ where: { id }, data: { status: 'PLACED' } });
  });
}

export const experiments: Record<ExperimentName, (bench: Bench) => Promise<void>> = {
  async 'before-publish'(bench) {
    await bench.look('Before');
    await bench.look('Saved, and dead before the publish', await bench.crash('shop', 'save-die-publish'));
  },

  async 'after-publish'(bench) {
    await bench.look('Before');
    await bench.look('Published, and dead before the commit', await bench.crash('shop', 'save-publish-die'));
  },

  async 'placing-before-commit'(bench) {
    await bench.look('Before');
    await bench.look('Saved and emitted, and dead before the commit', await bench.crash('shop', 'place-die'));
    await bench.relay();
    await bench.look('The relay has run');
  },

  async 'cancelling-before-commit'(bench) {
    await earlierOrder(bench);
    await bench.look('Before');
    await bench.look('Cancelled and emitted, and dead before the commit', await bench.crash('shop', 'cancel-die'));
    await bench.relay();
    await bench.look('The relay has run');
  },

  async 'after-commit'(bench) {
    await bench.look('Before');
    await bench.look('Committed, and dead before anything was sent', await bench.crash('shop', 'place-commit-die'));
    await bench.relay();
    await bench.look('After the restart');
  },

  async 'relay-before-mark'(bench) {
    await bench.shop.$transaction((tx) => placeOrder(tx, basket));
    await bench.look('Before');
    await bench.look('Sent, and dead before the mark', await bench.crashRelayBeforeMark());
    await bench.relay();
    await bench.look('A new relay has taken the row again');
    await bench.act('confirm');
    await bench.look('The order worker has run');
  },

  async 'consumer-after-commit'(bench) {
    const { id } = await earlierOrder(bench);
    await bench.shop.$transaction((tx) => cancelOrder(tx, id));
    await bench.relay();
    await bench.look('Before');
    await bench.look('Refunded, and dead before telling BullMQ', await bench.crash('consumer', 'refund-commit-die'));
    await bench.act('refund');
    await bench.look('A new consumer has run the job again');
  },
};

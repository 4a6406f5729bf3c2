import { ERASED } from '../erased-values';
import { allScalars } from './mask';
import { scalarText } from './scan';
import { hideInName, isErasedOriginal, valuesLeftIn } from './scrub';

/** The message whose payload an edit replaced. Its `names` are its key, tenant, headers and job name. */
export interface EditedMessage {
  payload: string;
  names: string[];
}

/**
 * What is stored in place of a payload that an edit replaced, once it is found to hold an erased value. The rest of it
 * is about the same person, and goes too. But masking must still hide what a name repeats of it, such as a card number
 * in the key. So the values that a name has anyway follow the mark, unless today's payload tells masking about them.
 */
export function erasedOriginal(json: string, message: EditedMessage): string {
  const known = new Set(allScalars(message.payload));
  const names = message.names.flatMap((name) => [name, ...allScalars(name).map(scalarText)]);
  const repeated = [...new Set(isErasedOriginal(json) ? valuesLeftIn(json) : allScalars(json))].filter(
    (value) => !known.has(value) && names.some((name) => hideInName(name, [value]) !== name),
  );
  return ERASED + JSON.stringify(repeated);
}

import { textShape } from './text';

export const topicPatternShape = textShape(255).trim().min(1).describe('A topic, in which * stands for any text');

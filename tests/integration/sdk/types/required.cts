import sdk = require('outdeck-sdk');
import testing = require('outdeck-sdk/testing');

const id: Promise<string> = sdk.emit(testing.recordingTransaction(), { topic: 'counted', payload: 1 });
export = id;

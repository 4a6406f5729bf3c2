/** What to tell a person about a failed request. `fetch` throws a TypeError when it gets no answer. */
export function errorMessage(error: Error): string {
  return error instanceof TypeError ? 'The Outdeck server does not answer. Check that it is running.' : error.message;
}

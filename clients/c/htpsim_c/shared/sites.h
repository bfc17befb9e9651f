/* Where the program called from. */
#pragma once

/* Only an exported function may use this, since it is that function's caller that matters. */
#define CALLER __builtin_return_address(0)

/* Returns `/path/of/the/binary+0xoffset`, with the path percent-encoded, for the caller to free.
 * `htpsim run` turns it into a function, a file and a line.
 */
char *site_of(const void *return_address);

/* The same for a function that generated stubs call. It adds `+0xoffset` for the next few callers
 * in that binary, among which `htpsim run` finds the first that is not in a stub.
 */
char *site_behind_stub(const void *return_address);

/* What the rest of the runtime can learn of a thread's spins. */
#pragma once

/* Has `hook` called as a thread pauses, for each word that it has been polling. There is one hook.
 * Call it from a constructor.
 */
void ordering_on_pause(void (*hook)(const void *address));

/* QuRT, the DSP's operating system. What llama.cpp, TVM, Halide, MNN, hexagon-mlir and htp-ops-lib
 * call follows their use of it. The declarations of the rest are assumed.
 */
#ifndef HTPSIM_QURT_H
#define HTPSIM_QURT_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "qurt_barrier.h"
#include "qurt_cond.h"
#include "qurt_error.h"
#include "qurt_futex.h"
#include "qurt_hvx.h"
#include "qurt_memory.h"
#include "qurt_mutex.h"
#include "qurt_pipe.h"
#include "qurt_pmu.h"
#include "qurt_sem.h"
#include "qurt_signal.h"
#include "qurt_sysenv.h"
#include "qurt_thread.h"
#include "qurt_timer.h"
#include "qurt_tls.h"
#include "qurt_types.h"

#endif

#include <HAP_farf.h>
#include <hexagon_types.h>
#include <qurt.h>

#include "twice.h"

int twice_run(int x, int *y)
{
    HVX_Vector v = Q6_V_vsplat_R(x);
    *y = Q6_Vw_vadd_VwVw(v, v)[0];
    return 0;
}

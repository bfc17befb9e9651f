"""The Hexagon instructions that inline assembly may hold, each with the function that models it.

As in Hexagon's manual, `Rd` is a result, `Rs` and `Rt` are the arguments in their order, and a
doubled letter is a pair of registers, with 64 bits. `#u` is any constant and `Vd` any named vector
register; the function gets neither. Spaces and case do not matter. A function's name here
follows `htpsim_`, and `instructions.h` of the services or of the intrinsics declares it.
"""

INSTRUCTIONS: dict[str, str | None] = {
    "nop": None,
    # DMA.
    "dmstart(Rs)": "dmstart",
    "dmlink(Rs, Rt)": "dmlink",
    "Rd = dmpoll": "dmpoll",
    "Rd = dmwait": "dmwait",
    "Rd = dmpause": "dmpause",
    "dmresume(Rs)": "dmresume",
    # Caches.
    "dccleana(Rs)": "dccleana",
    "dcinva(Rs)": "dcinva",
    "dccleaninva(Rs)": "dccleaninva",
    "dczeroa(Rs)": "dczeroa",
    "dcfetch(Rs)": "dcfetch",
    "dcfetch(Rs + #u)": "dcfetch",
    "l2fetch(Rs, Rtt)": "l2fetch",  # The form with a 32-bit Rt too.
    # Ordering.
    "release(Rs):at": "release",
    "release(Rs):st": "release",
    "syncht": "syncht",
    "barrier": "barrier",
    "isync": "isync",
    "pause(#u)": "pause",
    # Counters.
    "Rdd = c15:14": "upcycle",
    "Rdd = upcycle": "upcycle",
    "Rdd = c19:18": "pktcount",
    "Rdd = pktcount": "pktcount",
    "Rdd = c31:30": "utimer",
    "Rdd = utimer": "utimer",
    **{f"Rd = upmucnt{number}": "upmucnt" for number in range(8)},
    # HVX.
    "vmem(Rs + #0):scatter_release": "scatter_release",
    "Vd = vmem(Rs + #0)": "vmem_load",
    # HMX.
    "mxclracc.hf": "mxclracc_hf",
    "bias = mxmem2(Rs)": "mxmem2_bias",
    "activation.hf = mxmem(Rs, Rt)": "mxmem_activation",
    "activation.hf = mxmem(Rs, Rt):deep": "mxmem_activation_deep",
    "activation.hf = mxmem(Rs, Rt):single": "mxmem_activation_single",
    "weight.hf = mxmem(Rs, Rt)": "mxmem_weight",
    "mxmem(Rs, Rt):after.hf = acc": "mxmem_after",
    "mxmem(Rs, Rt):after:pos.hf = acc": "mxmem_after_pos",
}

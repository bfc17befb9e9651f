"""Export small ExecuTorch programs into a folder. This runs in ExecuTorch's own environment."""

import sys
from pathlib import Path

import torch
from executorch.backends.qualcomm.serialization.qc_schema import QcomChipset
from executorch.backends.qualcomm.utils import utils
from executorch.exir import to_edge

WIDTH = 1024


class Network(torch.nn.Module):
    def __init__(self, between):
        super().__init__()
        self.first, self.second = (torch.nn.Linear(WIDTH, WIDTH, bias=False) for _ in range(2))
        self.between = between

    def forward(self, x):
        return self.second(self.between(self.first(x)))


def for_htp(soc=QcomChipset.SM8650, *, weight_sharing=False, **options):
    backend = utils.generate_htp_compiler_spec(use_fp16=True, use_weight_sharing=weight_sharing)
    return utils.generate_qnn_executorch_compiler_spec(soc, backend, **options)


def save(name, program):
    Path(sys.argv[1], name).write_bytes(program.to_executorch().buffer)


lower = utils.to_edge_transform_and_lower_to_qnn
plain, row, rows = Network(torch.relu).eval(), (torch.ones(1, WIDTH),), (torch.ones(16, WIDTH),)
save("plain.pte", lower(plain, row, for_htp(shared_buffer=True)))
save(
    "mixed.pte",
    lower(plain, row, for_htp(QcomChipset.SM8550), skip_node_op_set={"aten.relu.default"}),
)
inputs = {"prefill": rows, "decode": row}
specs = {name: for_htp(weight_sharing=True) for name in inputs}
save(
    "methods.pte",
    lower(dict.fromkeys(inputs, plain), inputs, specs, constant_methods={"get_width": WIDTH}),
)
save("cpu.pte", to_edge(torch.export.export(plain, row)))

"""Stands in for the package `onnxruntime_qnn` where that is not installed.

The files that it names do not exist. htpsim goes by their names alone.
"""

from pathlib import Path

EP_NAME = "QNNExecutionProvider"
LIB_DIR_FULL_PATH = str(Path(__file__).parent)


def get_ep_name() -> str:
    return EP_NAME


def get_ep_names() -> list[str]:
    return [EP_NAME]


def get_library_path() -> str:
    return f"{LIB_DIR_FULL_PATH}/libonnxruntime_providers_qnn.so"


def get_qnn_htp_path() -> str:
    return f"{LIB_DIR_FULL_PATH}/libQnnHtp.so"


def get_qnn_gpu_path() -> str:
    return f"{LIB_DIR_FULL_PATH}/libQnnGpu.so"


def get_qnn_cpu_path() -> str:
    return f"{LIB_DIR_FULL_PATH}/libQnnCpu.so"

"""Three mistakes, each put into a copy of llama.cpp's source, are caught at their lines."""

from tests.conformance.llama_cpp.changed_copies import programs_with, skel_with
from tests.conformance.llama_cpp.operators import Case, run_cases

# Each of its rows has 40 bytes, and takes 128 in VTCM.
ADD = Case("ADD", "type=f32,ne=[10,5,4,3],nr=[1,1,1,2],nf=1,perm1=0,src_overlap=0")


def failures(**how):
    _, (outcome,) = run_cases([ADD], "v73", **how)
    return outcome.report.failures()


def lines(finding):
    return [event.site.rpartition("/")[2] for event in finding.history if event.site]


def test_the_case_is_clean_without_a_mistake():
    assert failures() == []


def test_a_missing_dma_wait(tmp_path):
    def without_wait(line):
        return line.replace("_pop(", "_pop_nowait(")

    edits = dict.fromkeys((611, 612), without_wait)
    first, *_ = failures(skels=skel_with("binary-ops.c", edits, tmp_path))
    assert first.rule == "dma-in-flight"
    assert "binary-ops.c:624" in lines(first)  # The computation that follows those lines.


def test_a_vtcm_budget_without_padding(tmp_path):
    """The tiles get as many rows as VTCM would hold unpadded, and that budget is trusted."""
    budget = (
        "struct htp_binary_kernel_params filled = *kparams; "
        "filled.rows_per_buffer = octx->ctx->vtcm_size / (n_hvx * 2 * 3 * octx->src[0]->nb[1]); "
    )
    edits = {
        1173: lambda line: budget + line.replace("kparams", "&filled"),
        1175: lambda _: "if (0) {",
    }
    found = failures(skels=skel_with("binary-ops.c", edits, tmp_path))
    beyond = [each for each in found if each.rule == "out-of-bounds" and "VTCM" in each.detail]
    # The computation on the tiles that now lie beyond VTCM.
    assert any("binary-ops.c:624" in lines(each) for each in beyond)


def test_a_buffer_unmapped_while_a_queued_packet_refers_to_it(tmp_path):
    unmap = " fastrpc_munmap(this->domain_id, dbuf.fd, nullptr, 0);"
    programs = programs_with("ggml-hexagon.cpp", {1864: lambda line: line + unmap}, tmp_path)
    first, *_ = failures(programs=programs)
    # The DSP has three calls to make before it reads its first packet, but it might be that quick.
    # Its loads then find the mapping gone, and that finding names the same line.
    assert first.rule in ("free-while-in-use", "use-after-free")
    assert "ggml-hexagon.cpp:1864" in lines(first)

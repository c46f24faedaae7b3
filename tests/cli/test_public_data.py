"""Real files, as their tools wrote them, against published values and those of other packages."""

import pandas as pd
import pytest


@pytest.fixture
def data(shared_data, command, tmp_path):
    (tmp_path / "data").symlink_to(shared_data)


@pytest.mark.usefixtures("data")
class TestPublicData:
    def test_hedenfalk_from_pvalues_and_from_permutations(self, command):
        pd.read_csv("data/hedenfalk.csv").to_parquet("h.parquet")
        pvalues = "score h.parquet -o out.parquet --column p --null pvalue --json"
        permutations = (
            "fit data/hedenfalk.csv --column stat --control data/hedenfalk_stat0.csv.gz "
            "--control-column '*' --alternative greater --json"
        )
        assert 0.65 <= command(pvalues)["pi0"] <= 0.70
        assert 0.65 <= command(permutations)["pi0"] <= 0.70
        command(f"{pvalues} --pi0 0.669926")
        qvalue = pd.read_parquet("out.parquet").qvalue
        assert [(qvalue <= 0.05).sum(), (qvalue <= 0.1).sum()] == [162, 319]

    def test_the_hiv_null_is_near_that_of_locfdr(self, command):
        summary = command("fit data/hiv_z.csv --column z --null empirical --json")
        assert summary["null_mean"] == pytest.approx(-0.116, abs=0.01)
        assert summary["null_sd"] == pytest.approx(0.754, abs=0.015)
        assert summary["pi0"] == pytest.approx(0.934, abs=0.025)

    @pytest.mark.parametrize(
        ("arguments", "peers_pi0"),
        [
            ("prostate_z.csv --column z --null normal", (0.854, 0.909)),
            ("prostate_z.csv --column t --null t:100", (0.854, 0.909)),
            ("deseq2_results.csv --column pvalue --null pvalue", (0.872,)),
            ("limma_toptable.tsv --column p.value --null pvalue", (0.9,)),
            # The same counts as in the two files above.
            ("edger_toptags.txt --column PValue --null pvalue", (0.785, 0.872, 0.9)),
            (
                "regenie_example_Y1.regenie --column LOG10P --null neglog10p --where TEST=ADD",
                (0.954, 0.979),
            ),
            ("gtex_Tissue_1.fastqtl.gz --column pval_nominal --null pvalue", (0.983, 1)),
            ("gtex_Tissue_2.fastqtl.gz --column pval_nominal --null pvalue", (0.976, 1)),
            (
                "gwas_GCST005523_chr18.parquet --column beta --se standardError --null normal",
                (0.742, 0.747),
            ),
            (
                "mageck_ipsc.sgrna_summary.txt --column LFC --control-where "
                "'Gene~^non-targeting' --alternative two-sided",
                (0.856, 0.868),
            ),
            (
                "percolator_yeast.pin.gz --column Xcorr --control-where Label=-1 "
                "--alternative greater",
                (0.851, 0.961),
            ),
            (
                "qvality_target.xcorr --control data/qvality_null.xcorr --alternative greater",
                (0.897, 0.991),
            ),
        ],
    )
    def test_every_file_is_scored_with_a_pi0_near_the_peers(self, command, arguments, peers_pi0):
        summary = command(f"score data/{arguments} -o out.parquet --json")
        assert min(peers_pi0) - 0.08 < summary["pi0"] < max(peers_pi0) + 0.08
        qvalue = pd.read_parquet("out.parquet").qvalue
        assert qvalue.count() == summary["n"]
        assert (qvalue <= 0.05).sum() == summary["discoveries"][1]["count"]

    def test_a_file_of_top_hits_needs_n_tests(self, command):
        line = "score data/gwas_ssf_GCST90293086.h.tsv.gz -o o.tsv --column p_value --null pvalue"
        assert "--n-tests" in command(line, fails=True)
        assert command(f"{line} --n-tests 1e6 --json")["pi1"] < 0.01

import optuna
import pytest

from lspray.cli.outputs import export
from lspray.errors import InputError, RunError
from tests.report.made_up import write_sweep


def test_each_search_is_a_study_whose_best_trial_is_the_winner(tmp_path, capsys):
    results, url = write_sweep(tmp_path, kind="holdout"), f"sqlite:///{tmp_path}/study.db"
    for _ in range(2):
        export(str(tmp_path), url, tmp_path)
    assert "5 studies" in capsys.readouterr().out and len(optuna.get_all_study_names(url)) == 5
    study, uf = optuna.load_study(study_name="made-up/uf/split 0", storage=url), results["results"][-1]
    assert study.best_params == uf["params"][0] and study.best_value == pytest.approx(uf["validation_losses"][0])
    assert [trial.state.name for trial in study.trials][2:5] == ["COMPLETE", "PRUNED", "FAIL"]
    assert study.best_trial.distributions["C"].log and study.best_trial.user_attrs["chosen"]

    study.set_user_attr("lspray_sweep", None)
    with pytest.raises(InputError, match="did not write"):
        export(str(tmp_path), url, tmp_path)
    assert len(optuna.get_all_study_names(url)) == 5
    with pytest.raises(InputError, match=r"sqlite:///study\.db"):
        export(str(tmp_path), "study.db", tmp_path)
    with pytest.raises(RunError, match="cannot use"):
        export(str(tmp_path), f"sqlite:///{tmp_path}/no/such/folder.db", tmp_path)

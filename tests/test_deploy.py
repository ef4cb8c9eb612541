"""The deployment files, checked as far as can be done with no container engine and no Kubernetes."""

import os
import re
import sys
from contextlib import ExitStack
from pathlib import Path

import jsonschema
import kubernetes_validate
import pytest
import services
import yaml
from distributed import Security
from plates import write_screen

import screen
from screen.engine.cluster import connect
from screen.settings import load_settings

ROOT = Path(__file__).parents[1]
CLUSTER, GPUS, SETTINGS, JOB = (
    document
    for name in ("cluster", "run")
    for document in yaml.safe_load_all((ROOT / f"deploy/kubernetes/{name}.yaml").read_text())
)
PODS = [
    CLUSTER["spec"]["scheduler"]["spec"],
    CLUSTER["spec"]["worker"]["spec"],
    GPUS["spec"]["worker"]["spec"],
]


def test_the_manifests_fit_kubernetes_own_schemas():
    named = {"apiVersion": "v1", "metadata": {"name": "x"}}
    service = named | {"kind": "Service", "spec": CLUSTER["spec"]["scheduler"]["service"]}
    for document in (SETTINGS, JOB, service, *(named | {"kind": "Pod", "spec": pod} for pod in PODS)):
        assert kubernetes_validate.validate(document, kubernetes_validate.utils.latest_version(), strict=True)


@pytest.mark.parametrize("document", [CLUSTER, GPUS], ids=lambda document: document["kind"])
def test_the_custom_resources_fit_the_operators_schemas(document):
    if not (folder := os.environ.get("DASK_OPERATOR_CRDS")):
        pytest.skip("needs DASK_OPERATOR_CRDS to name the `crds` folder of the Dask operator's chart")
    [version] = yaml.safe_load(Path(folder, f"{document['kind'].lower()}.yaml").read_text())["spec"][
        "versions"
    ]
    assert not list(jsonschema.Draft4Validator(version["schema"]["openAPIV3Schema"]).iter_errors(document))


def test_the_pods_commands_make_a_working_tls_cluster_on_loopback(tmp_path):
    security, [port] = Security.temporary(), services.free_ports(1)
    (tmp_path / "tls.crt").write_text(security.tls_worker_cert)
    (tmp_path / "tls.key").write_text(security.tls_worker_key)

    def here(text):
        return (
            text.replace("/tls/", f"{tmp_path}/")
            .replace("platescreen-scheduler", "127.0.0.1")
            .replace("8786", str(port))
        )

    (config := tmp_path / "settings.yaml").write_text(here(SETTINGS["data"]["settings.yaml"]))
    with ExitStack() as stack:
        for name, pod in zip(("scheduler", "cpu", "gpu"), PODS, strict=True):
            line = [here(word).replace("$(DASK_WORKER_NAME)", name) for word in pod["containers"][0]["args"]]
            stack.enter_context(services.running(sys.executable, "-m", *line, "--host=127.0.0.1"))
        services.wait_until(lambda: services.listening(port), "the scheduler")
        manifest = write_screen(tmp_path / "files", wells=2)
        with pytest.raises(screen.InputError, match=r"cluster\.tls"):
            screen.run(manifest, tmp_path / "out", scheduler=f"tls://127.0.0.1:{port}")
        with connect(load_settings(config, {}), None) as pools:
            pools.client.wait_for_workers(2, timeout=90)
        result = screen.run(manifest, tmp_path / "out", config=config, device="cpu")
    assert (result.wells, result.failures, result.workers) == (2, {}, {"detect": {"gpu"}, "measure": {"cpu"}})


def test_both_container_recipes_copy_the_same_files_and_install_alike():
    docker, apptainer = ((ROOT / "deploy" / name).read_text() for name in ("Dockerfile", "platescreen.def"))
    copied = {name for line in re.findall(r"^COPY (.*) \S+$", docker, re.M) for name in line.split()}
    assert copied == set(re.findall(r"^ +(\S+) /src/\S+$", apptainer.partition("%post")[0], re.M))
    assert all((ROOT / name).exists() for name in copied)
    assert len({re.search(r"python -m pip install .*\"", text)[0] for text in (docker, apptainer)}) == 1

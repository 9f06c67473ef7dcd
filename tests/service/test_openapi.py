import subprocess
import sys

import openapi_spec_validator
import pytest
from openapi_schema_validator import OAS31Validator

from gapweight.schemas.kinds import KINDS, model_class
from tests.service.helpers import get, post


@pytest.fixture(scope="module")
def document(server):
    return get(server, "/openapi.json").json()


def test_it_is_valid_and_describes_every_field(document):
    openapi_spec_validator.validate(document)
    schemas = document["components"]["schemas"]
    undescribed = [
        (name, field)
        for name, schema in schemas.items()
        for field, about in schema["properties"].items()
        if not about.get("description")
    ]
    assert not undescribed
    kinds = schemas["DecideRequest"]["properties"]["model"]["discriminator"]["mapping"]
    assert sorted(kinds) == sorted(KINDS)
    for kind, reference in kinds.items():
        schema = schemas[reference.rpartition("/")[2]]
        assert set(schema["properties"]) == set(model_class(kind).model_fields)
        assert "kind" in schema["required"]


@pytest.mark.parametrize("route", ["/decide", "/analyze", "/decide/batch", "/report"])
def test_each_example_and_its_reply_fit_the_document(server, document, route):
    def fits(value, content):
        OAS31Validator({**content["schema"], "components": document["components"]}).validate(value)

    operation = document["paths"][route]["post"]
    sent = operation["requestBody"]["content"]["application/json"]
    examples = [example["value"] for example in sent["examples"].values()]
    for example in examples:
        reply = post(server, example, route)
        assert reply.status_code == 200, reply.text
        fits(example, sent)
        fits(reply.json(), operation["responses"]["200"]["content"]["application/json"])
    if route in ("/decide", "/analyze"):
        assert {example["model"]["kind"] for example in examples} == set(KINDS)


def test_the_first_example_gives_a_real_split(server, document):
    sent = document["paths"]["/decide"]["post"]["requestBody"]["content"]["application/json"]
    first = next(iter(sent["examples"].values()))["value"]
    assert first["model"]["kind"] == "experiment"
    assert min(post(server, first).json()["probabilities"]) > 0.05


def test_a_field_that_a_reply_leaves_out_is_not_described_as_null(document):
    decision = document["components"]["schemas"]["Decision"]
    assert "slate" not in decision["required"]
    assert decision["properties"]["slate"]["type"] == "array"
    assert {"type": "null"} in decision["properties"]["eta"]["anyOf"]


def test_schemathesis_finds_nothing(server, tmp_path):
    # With feedback on, a field that one kind lacks is taken as needed by all, and nothing fits.
    (tmp_path / "schemathesis.toml").write_text("[phases.fuzzing.error-feedback]\nenabled = false")
    checks = "not_a_server_error,status_code_conformance,content_type_conformance"
    checks += ",response_headers_conformance,response_schema_conformance,unsupported_method"
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server}/openapi.json"]
    command += ["--seed=1", "--max-examples=40", f"--checks={checks}", "--request-timeout=600"]
    command += ["--phases=examples,coverage,fuzzing", "--suppress-health-check=all"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    print(run.stdout[-6000:], run.stderr[-2000:])
    assert run.returncode == 0
    assert "passed" in run.stdout

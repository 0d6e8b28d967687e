"""What ``POST /score`` takes and gives, and its OpenAPI description."""

from importlib.metadata import version
from typing import Annotated, Any

from msgspec import DecodeError, Meta, Struct, json

from liftstream import Scorer
from liftstream.errors import InputError
from liftstream_schemas import Answer

MAX_BODY_BYTES, MAX_UNITS = 1_000_000, 10_000


class Unit(Struct, forbid_unknown_fields=True):
    """Without ``unit`` no arm is drawn."""

    features: dict[str, Any]
    unit: str | int | None = None


class Question(Struct, forbid_unknown_fields=True):
    """``features`` for one unit, or ``units`` for many. ``metric`` is needed if there are two."""

    experiment: str
    metric: str | None = None
    unit: str | int | None = None
    features: dict[str, Any] | None = None
    units: Annotated[list[Unit], Meta(max_length=MAX_UNITS)] | None = None


class Answers(Struct):
    """In the order of ``units``."""

    scores: list[Answer]


class Failure(Struct):
    error: str


def answer(scorer: Scorer, body: bytes) -> bytes:
    try:
        asked = json.decode(body, type=Question)
    except (DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"The body is not as /openapi.json describes it: {error}.") from None
    if asked.features is not None and asked.units is None:
        return json.encode(scorer.score(asked.experiment, asked.features, asked.unit, asked.metric))
    if asked.units is None or asked.features is not None or asked.unit is not None:
        raise InputError("Give `features` and perhaps `unit` for one unit, or else `units`.")
    names = [each.unit for each in asked.units if each.unit is not None]
    if 0 < len(names) < len(asked.units):
        raise InputError("units: give each of them a `unit`, or none.")
    rows = [each.features for each in asked.units]
    scores = scorer.score_many(asked.experiment, rows, names or None, asked.metric)
    return json.encode(Answers(scores))


def openapi(needs_token: bool) -> dict[str, Any]:
    (question, one, many, failure), schemas = json.schema_components(
        [Question, Answer, Answers, Failure], ref_template="#/components/schemas/{name}"
    )

    def body(description: str, schema: object = failure) -> dict[str, Any]:
        return {"description": description, "content": {"application/json": {"schema": schema}}}

    score = {
        "operationId": "score",
        "summary": "Predict what each treatment adds for one unit or many",
        "requestBody": body("The units.", question) | {"required": True},
        "responses": {
            "200": body("`uplift` is null until a model is ready.", {"oneOf": [one, many]}),
            "400": body("The question cannot be used as given."),
            "401": body("The token is missing or wrong."),
            "413": body(f"The body is over {MAX_BODY_BYTES:,} bytes."),
            "503": body("The models have yet to be read."),
        },
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "liftstream", "version": version("liftstream")},
        "paths": {"/score": {"post": score}},
        "components": {
            "schemas": schemas,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
        "security": [{"token": []}] if needs_token else [],
    }

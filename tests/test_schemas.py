from pathlib import Path

from liftstream_schemas.publishing import schema_files

FOLDER = Path(__file__).parents[1] / "schemas"


def test_the_published_schemas_are_current():
    files = (*FOLDER.glob("json/*"), *FOLDER.glob("avro/*"))
    published = {path.relative_to(FOLDER).as_posix(): path.read_bytes() for path in files}
    assert published == schema_files(), "run: python -m liftstream_schemas.publishing schemas"

"""Holds what a node has sent against the makers' own schemas and verifiers, and prints it as they read it.

Arguments: `ocsf`, `otlp` or `webhook`, and a JSON file with a list of events or of posts.
"""

import gzip
import json
import sys
from pathlib import Path

import jsonschema
from google.protobuf.json_format import MessageToDict
from ocsf_json_schema import OcsfJsonSchemaEmbedded, get_ocsf_schema
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from standardwebhooks import Webhook


def ocsf(events):
    schema = OcsfJsonSchemaEmbedded(get_ocsf_schema("1.8.0")).get_class_schema("api_activity", ["security_control"])
    validator = jsonschema.Draft202012Validator(schema)
    for event in events:
        validator.validate(event)
        assert not validator.is_valid({**event, "stray": 1})
    return events


def otlp(posts):
    spans = []
    for post in posts:
        body = bytes.fromhex(post["hex"])
        is_compressed = post["headers"].get("content-encoding") == "gzip"
        request = ExportTraceServiceRequest.FromString(gzip.decompress(body) if is_compressed else body)
        spans += [span for resource in request.resource_spans for scope in resource.scope_spans for span in scope.spans]
    return [
        {
            "name": span.name,
            "trace": span.trace_id.hex(),
            "parent": span.parent_span_id.hex(),
            "status": span.status.code,
            **{pair.key: MessageToDict(pair.value).popitem()[1] for pair in span.attributes},
        }
        for span in spans
    ]


def webhook(posts):
    verifier = Webhook(Path("data/keys/webhook.key").read_text())
    return [verifier.verify(post["text"], post["headers"]) for post in posts]


kind, path = sys.argv[1:]
print(json.dumps({"ocsf": ocsf, "otlp": otlp, "webhook": webhook}[kind](json.loads(Path(path).read_text()))))

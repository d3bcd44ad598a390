"""Confluent's own client, as the other end of the tests of Avro and Protobuf.

    client.py avro|protobuf edges|labels TOPIC FILE    sends a file of JSON lines; edges change their schema half-way
    client.py alerts TOPIC                             prints the topic's Avro messages as JSON lines
"""

import importlib
import json
import os
import sys
import tempfile
from collections.abc import Callable
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition
from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from grpc_tools import protoc

Record = dict[str, Any]
Writer = Callable[[Record, SerializationContext], bytes]

KAFKA = {"bootstrap.servers": os.environ["EDGEPRINT_TEST_BROKERS"]}
REGISTRY = SchemaRegistryClient({"url": os.environ["EDGEPRINT_TEST_REGISTRY"]})


def payment(edge: Record) -> Record:
    time = datetime.fromtimestamp(edge["timestamp"], UTC)
    return {"payer": {"account": edge["src"]}, "payee": {"account": edge["dst"]}, "booked_at": time}


def avro_record(name: str, *fields: Record) -> str:
    return json.dumps({"type": "record", "name": name, "namespace": "bank", "fields": fields})


def avro_writers(kind: str) -> list[Writer]:
    if kind == "labels":
        verdict = avro_record("Verdict", {"name": "node", "type": "string"}, {"name": "label", "type": "boolean"})
        return [AvroSerializer(REGISTRY, verdict)]
    party = REGISTRY.register_schema_full_response(
        "party", Schema(avro_record("Party", {"name": "account", "type": "long"}), "AVRO")
    )
    references = [SchemaReference("bank.Party", "party", party.version or 1)]

    def serializer(*own: Record) -> Writer:
        time = {"name": "booked_at", "type": {"type": "long", "logicalType": "timestamp-millis"}}
        ends = [{"name": name, "type": "bank.Party"} for name in ("payer", "payee")]
        return AvroSerializer(REGISTRY, Schema(avro_record("Payment", *ends, time, *own), "AVRO", references))

    money = {"type": "bytes", "logicalType": "decimal", "precision": 12, "scale": 2}
    first = serializer({"name": "amount", "type": money})
    second = serializer(
        {"name": "memo", "type": ["null", "string"], "default": None},
        {"name": "total", "aliases": ["amount"], "type": ["null", money], "default": None},
    )
    return [
        lambda edge, context: first({**payment(edge), "amount": Decimal(str(edge["amount"]))}, context),
        lambda edge, context: second({**payment(edge), "total": Decimal(str(edge["amount"])), "memo": "rent"}, context),
    ]


def protobuf_writers(kind: str) -> list[Writer]:
    with tempfile.TemporaryDirectory() as folder:
        includes = [Path(__file__).parent, Path(protoc.__file__).parent / "_proto"]
        sources = ["party.proto", "first.proto", "second.proto"]
        assert protoc.main(["protoc", *(f"-I{path}" for path in includes), f"--python_out={folder}", *sources]) == 0
        sys.path.insert(0, folder)
        first, second = (importlib.import_module(f"{name}_pb2") for name in ("first", "second"))

    def writer(message: type, fields: Callable[[Record], Record]) -> Writer:
        serializer = ProtobufSerializer(message, REGISTRY, {"use.deprecated.format": False})
        return lambda record, context: serializer(message(**fields(record)), context)

    if kind == "labels":
        return [writer(second.Verdict, dict)]
    return [
        writer(first.Payment, lambda edge: {**payment(edge), "amount": edge["amount"]}),
        writer(second.Ledger.Payment, lambda edge: {**payment(edge), "sum": edge["amount"], "memo": "rent"}),
    ]


def send(writers: list[Writer], topic: str, path: str) -> None:
    records = [json.loads(line) for line in Path(path).read_text().splitlines()]
    producer = Producer({**KAFKA, "enable.idempotence": True})
    context = SerializationContext(topic, MessageField.VALUE)
    for index, record in enumerate(records):
        producer.produce(topic, writers[index * len(writers) // len(records)](record, context), partition=0)
    assert producer.flush(60) == 0


def print_alerts(topic: str) -> None:
    consumer = Consumer({**KAFKA, "group.id": "tests", "enable.partition.eof": True})
    consumer.assign([TopicPartition(topic, 0, OFFSET_BEGINNING)])
    read = AvroDeserializer(REGISTRY)
    while (message := consumer.poll(60)) is not None and not message.error():
        alert = read(message.value(), SerializationContext(topic, MessageField.VALUE))
        print(json.dumps(alert, default=lambda time: time.isoformat().replace("+00:00", "Z")))


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["avro", kind, topic, path]:
            send(avro_writers(kind), topic, path)
        case ["protobuf", kind, topic, path]:
            send(protobuf_writers(kind), topic, path)
        case ["alerts", topic]:
            print_alerts(topic)
        case _:
            sys.exit(__doc__)

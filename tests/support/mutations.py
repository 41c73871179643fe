"""Sound LAS files, and damage to them."""

from support.las import (
    build,
    descriptor,
    evlr,
    geokeys,
    make_records,
    vlr,
    wkt,
)


def mutate(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 5])):
        place = rng.choice([rng.randrange(94, 255), rng.randrange(len(data)), len(data) - rng.randrange(1, 130)])
        size = rng.choice([1, 1, 2, 4, 8])
        data[place : place + size] = rng.choice([rng.randbytes(size), bytes(size), b"\xff" * size])
    return data[: rng.randrange(len(data))] if rng.random() < 0.05 else data


def sound_files():
    extra, tail = vlr(b"LASF_Spec", 4, descriptor(b"instance", 3)), [evlr(b"LASF_Spec", 65535, b"abc")]
    keys = geokeys({1024: 1, 3072: 26995, 3076: 9003, 4096: 6360})
    return [
        build(make_records(30, 1, 2), 1, 2, [keys, extra]),
        build(make_records(30, 3, 2), 3, 2, [keys, extra], chunks=12),
        build(make_records(30, 1), 1, 0, chunks="none"),
        build(make_records(30, 4), 4, 3, [], tail),
        build(make_records(30, 6), 6, 4, [wkt(4326)], tail, chunks=12, encoding=16),
        build(make_records(30, 8, 2), 8, 4, [extra], tail, chunks=[10, 20]),
    ]

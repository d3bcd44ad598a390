"""Prints a small card log that shares no code or shapes with Edgeprint's generator: shop.py SEED.

Buyers only ever pay, and shops only receive. Some buyers share a phone with a partner or a family. The buyers whose
ids start with 7 are a ring: they shop like the rest, all from one phone. Shops have the same ids as the first buyers.
"""

import random
import sys

BUYERS, SHOPS, RING, DAYS = 300, 12, 7, 10

rng = random.Random(int(sys.argv[1]))
phones: list[str] = []
while len(phones) < BUYERS:
    phones += [f"imei-{rng.getrandbits(48)}"] * rng.choices([1, 2, 3, 4], [80, 14, 4, 2])[0]
buyers = [(str(1000 + number), phone) for number, phone in enumerate(phones)]
buyers += [(str(7000 + number), "imei-ring") for number in range(RING)]

rows = []
for buyer, phone in buyers:
    budget = rng.uniform(5, 80)
    for _ in range(rng.randint(2, 14)):
        time = 1_720_000_000 + rng.randrange(DAYS * 86400)
        shop = 1000 + min(int(rng.expovariate(0.3)), SHOPS - 1)
        used = rng.choices([phone, "", "none"], [90, 7, 3])[0]
        rows.append(f"{time},{buyer},{shop},{budget * rng.gammavariate(2, 0.5):.2f},{used}")
print("time,payer,payee,amount,phone", *sorted(rows), sep="\n")

"""Uses the Python package against a node. The Terms allow `client/pay*`, and hold `client/payout`."""

import asyncio
import dataclasses
import decimal

import pytest
from tenzro_evidence import AsyncClient, CallStopped, Client, RpcError, run

node = Client()
ran = []


@dataclasses.dataclass
class Payee:
    name: str


@dataclasses.dataclass
class DeclinedError(ValueError):
    """It has JSON, as a result does."""

    reason: str


def work(payee, amount=1, context=None, **more):
    ran.append(amount)
    if amount == 0:
        raise DeclinedError("nothing to pay")
    return object() if more else {"paid": amount}


pay = node.guard("pay", exclude=["context"])(work)
with run("r-1"):
    assert pay(Payee("Müller"), decimal.Decimal("1.10"), context=object())["paid"] == decimal.Decimal("1.10")
pay("Ada", note="odd result")
with pytest.raises(ValueError, match="nothing"):
    pay("Ada", 0)
with pytest.raises(TypeError, match="exclude"):
    pay(object())
with pytest.raises(CallStopped, match="did not run") as refused:
    node.guard("wipe")(work)("Ada")
with pytest.raises(CallStopped) as held:
    node.guard("payout", wait=False)(work)("Ada")
with pytest.raises(RpcError, match="no answer"):
    Client("http://127.0.0.1:0").guard()(work)("Ada")
assert (refused.value.outcome["rule"], len(held.value.reference), len(ran)) == ("allow", 64, 3)


@AsyncClient().guard()
async def pay_later(amount):
    return amount


assert asyncio.run(pay_later(2**60)) == 2**60

"""An agent of the OpenAI Agents SDK. The node decides and records its model calls and its tool.

It needs `[models.openai]` in node.toml, TENZRO_TOKEN, and Terms that allow `client/refund`. Its argument is the model's id.
"""

import asyncio
import sys

import tenzro_evidence
from agents import Agent, OpenAIResponsesModel, Runner, function_tool, set_tracing_disabled
from openai import AsyncOpenAI

node = tenzro_evidence.AsyncClient()


def tell_the_model(_context: object, error: Exception) -> str:
    return str(error)


@function_tool(failure_error_function=tell_the_model)
@node.guard()
async def refund(order: str, amount: int) -> str:
    """Refunds an order."""
    return f"Refunded {amount} for {order}."


async def main(model: str) -> None:
    # The SDK would send its traces straight to OpenAI.
    set_tracing_disabled(True)
    with tenzro_evidence.run() as headers:
        provider = AsyncOpenAI(base_url=node.model_url("openai"), api_key=node.token(), default_headers=headers)
        agent = Agent(name="Support", tools=[refund], model=OpenAIResponsesModel(model, provider))
        result = await Runner.run(agent, "Refund 40 for the order A-17.")
    print(result.final_output)


asyncio.run(main(sys.argv[1]))

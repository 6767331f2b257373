"""A LangGraph agent. The node decides and records its model calls and its tool.

It needs `[models.openai]` in node.toml, TENZRO_TOKEN, and Terms that allow `client/refund`. Its argument is the model's id.
"""

import sys

import tenzro_evidence
from langchain_core.messages import HumanMessage
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

node = tenzro_evidence.Client()


@tool
@node.guard()
def refund(order: str, amount: int) -> str:
    """Refunds an order."""
    return f"Refunded {amount} for {order}."


def main(model: str) -> None:
    with tenzro_evidence.run() as headers:
        chat = ChatOpenAI(model=model, base_url=node.model_url("openai"), api_key=node.token, default_headers=headers)
        thinker = chat.bind_tools([refund])

        def think(state: MessagesState) -> MessagesState:
            return {"messages": [thinker.invoke(state["messages"])]}

        graph = StateGraph(MessagesState)
        graph.add_node("think", think)
        graph.add_node("tools", ToolNode([refund], handle_tool_errors=tenzro_evidence.CallStopped))
        graph.add_edge(START, "think")
        graph.add_conditional_edges("think", tools_condition)
        graph.add_edge("tools", "think")
        state = graph.compile().invoke({"messages": [HumanMessage("Refund 40 for the order A-17.")]})
    print(state["messages"][-1].content)


main(sys.argv[1])

"""The official clients, on every route. It takes a base URL without `/v1`, a key and a model, and prints what each got."""

import json
import sys

import anthropic
import openai

url, key, model = sys.argv[1:4]
gpt = openai.OpenAI(base_url=f"{url}/v1", api_key=key, max_retries=0)
claude = anthropic.Anthropic(base_url=url, api_key=key, max_retries=0)
ask = {"model": model, "messages": [{"role": "user", "content": "Say 返金."}], "max_tokens": 8}
respond = {"model": model, "input": ask["messages"], "max_output_tokens": 16}
counted = {"stream": True, "stream_options": {"include_usage": True}}


def streamed_message():
    with claude.messages.stream(**ask) as stream:
        return stream.get_final_message()


def message_tokens(usage):
    return [usage.input_tokens + (usage.cache_read_input_tokens or 0), usage.output_tokens]


def chat_tokens(usage):
    return [usage.prompt_tokens, getattr(usage, "completion_tokens", None)]


def response_tokens(usage):
    return [usage.input_tokens, usage.output_tokens]


CALLS = [
    lambda: chat_tokens(gpt.chat.completions.create(**ask).usage),
    lambda: chat_tokens(list(gpt.chat.completions.create(**ask, **counted))[-1].usage),
    lambda: response_tokens(gpt.responses.create(**respond).usage),
    lambda: response_tokens(list(gpt.responses.create(**respond, stream=True))[-1].response.usage),
    lambda: message_tokens(claude.messages.create(**ask).usage),
    lambda: message_tokens(streamed_message().usage),
    lambda: chat_tokens(gpt.embeddings.create(model=model, input="Say 返金.").usage),
]


def outcome(call):
    try:
        return call()
    except (openai.APIError, anthropic.APIError) as error:
        return f"{type(error).__name__}: {error}"


print(json.dumps([outcome(call) for call in CALLS]))

"""Profiles a small Hugging Face decoder on the mock device, and prints the seconds for which the job stood still."""

import argparse
import contextlib
import inspect
import time

import torch
import torch_npu
from transformers import LlamaConfig, LlamaForCausalLM

PROMPT, VOCABULARY = 24, 256
profiler = torch_npu.profiler


class Enough(Exception):
    pass


class TokenCounter:
    """Ends `generate`. Its own test for the end runs on the device, which computes nothing."""

    def __init__(self, tokens):
        self.left = tokens

    def put(self, _):
        self.left -= 1
        if self.left < 0:
            raise Enough


def train(model, steps, step_done):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, foreach=False)
    for _ in range(steps):
        tokens = torch.randint(VOCABULARY, (2, PROMPT)).npu()
        loss = model(tokens, labels=tokens).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        loss.item()
        step_done()


def generate(model, steps, _):
    prompt = torch.randint(VOCABULARY, (1, PROMPT)).npu()
    with contextlib.suppress(Enough):
        model.generate(prompt, max_new_tokens=steps, do_sample=False, streamer=TokenCounter(steps))


def mark(model, steps, step_done):
    mstx, stream = torch_npu.npu.mstx, torch_npu.npu.current_stream()
    domains = ["default", "kept", "dropped"] if "domain" in inspect.signature(mstx.mark).parameters else [None]
    for domain in domains:
        within = {"domain": domain} if domain else {}
        mstx.mark(f"mark {domain}", **within)
        on_host = mstx.range_start(f"on host {domain}", **within)
        on_stream = mstx.range_start(f"on stream {domain}", stream, **within)
        train(model, 1, step_done)
        mstx.range_end(on_stream, **within)
        mstx.range_end(on_host, **within)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("work", choices=["train", "generate", "mark"])
    parser.add_argument("out")
    parser.add_argument("--handler", choices=["none", "torch_npu", "npuprof"], default="none")
    parser.add_argument("--layers", type=int, default=3)
    parser.add_argument("--steps", type=int, default=4)
    parser.add_argument("--lean", action="store_true", help="no stacks, shapes or memory")
    parser.add_argument("--domains", choices=["include", "exclude"])
    args = parser.parse_args()

    sizes = {"hidden_size": 64, "intermediate_size": 128, "num_attention_heads": 4, "vocab_size": VOCABULARY}
    config = LlamaConfig(num_hidden_layers=args.layers, eos_token_id=None, attn_implementation="eager", **sizes)
    model, work = LlamaForCausalLM(config).npu(), globals()[args.work]
    train(model, 1, lambda: None)

    if args.handler == "npuprof":
        import npuprof

        handler = npuprof.trace_handler(args.out, "rig", findings=not args.lean)
    else:
        handler = profiler.tensorboard_trace_handler(args.out, "rig", analyse_flag=args.handler == "torch_npu")
    wanted = {
        "profiler_level": profiler.ProfilerLevel.Level1,
        "aic_metrics": profiler.AiCMetrics.PipeUtilization,
        "data_simplification": False,
        "msprof_tx": args.work == "mark",
        "mstx_domain_include": ["default", "kept"] if args.domains == "include" else None,
        "mstx_domain_exclude": ["dropped"] if args.domains == "exclude" else None,
    }
    known = inspect.signature(profiler._ExperimentalConfig).parameters
    details = dict.fromkeys(["record_shapes", "profile_memory", "with_stack", "with_modules"], not args.lean)
    with profiler.profile(
        activities=[profiler.ProfilerActivity.CPU, profiler.ProfilerActivity.NPU],
        on_trace_ready=handler,
        experimental_config=profiler._ExperimentalConfig(**{k: v for k, v in wanted.items() if k in known}),
        **details,
    ):
        work(model, args.steps, lambda: None)
        torch.npu.synchronize()
        stopped = time.monotonic()
    print(f"stood still for {time.monotonic() - stopped:.3f} s")


main()

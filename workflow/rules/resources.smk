# What jobs ask a scheduler for. Memory and time follow the input's size, and grow with each attempt.

# A cluster job parses this in a process of its own. A local run without a GPU sets no limit on `gpu`.
request = Request(options.compute, asked_for_gpu=not workflow.is_main_process or count_gpus() > 0)
THREADS = options.compute.threads
GPU = options.compute.gpu != "never"

ON_CPU = {f"slurm_{key}": value for key in ("account", "partition") if (value := getattr(options.cluster, key))}
ON_GPU = dict(ON_CPU, gpu=1) if GPU else ON_CPU
if GPU and options.cluster.gpu_partition:
    ON_GPU["slurm_partition"] = options.cluster.gpu_partition

MAX_READERS = 8
MB_A_READER = 200


def growing(base, per_gb=0, most=float("inf")):
    """`base`, and `per_gb` for each GB of input, up to `most` on the first attempt."""
    return lambda wildcards, input, attempt: int(attempt * min(most, base + per_gb * input.size_mb / 1000))


def growing_with_slides(base, per_gb):
    """For jobs that read slides which they do not list as inputs."""
    return lambda wildcards, attempt: int(attempt * (base + per_gb * slide_mb(wildcards) / 1000))


def slide_mb(wildcards):
    named = [scanners[value] for key, value in wildcards.items() if key in ("scanner", "source", "target")]
    return sum(study.megabytes(name) for name in named)


def readers(wildcards):
    """Small cohorts are read faster by several jobs side by side than by threads."""
    return min(MAX_READERS, 1 + int(slide_mb(wildcards) / MB_A_READER))


def reader_memory(wildcards, threads, attempt):
    return attempt * (2000 + 1000 * threads)


def translator_minutes(wildcards, attempt):
    """Half a second a step. A job that runs out of time resumes from its checkpoint."""
    return attempt * (15 + calibration.gan.max_steps // 120)

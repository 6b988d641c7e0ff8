"""Runs a command against a Ray cluster on loopback whose second node alone has CPUs.

The command gets mounts of its own, so the nodes see neither its scratch folder nor its files.
"""

import os
import subprocess
import sys

from tuning.search.cluster import private_environment

private, *command = sys.argv[1:]
with private_environment() as folder:
    os.environ["RAY_TMPDIR"] = str(folder)
    from ray.cluster_utils import Cluster

    small = {"object_store_memory": 100_000_000, "include_dashboard": False}
    cluster = Cluster(initialize_head=True, head_node_args={"num_cpus": 0, **small})
    cluster.add_node(num_cpus=2, **small)
    script = 'mount -t tmpfs none "$TMPDIR" && exec "$@"'
    done = subprocess.run(
        ["unshare", "-m", "sh", "-c", script, "sh", *command, "--ray-address", cluster.address],
        env={**os.environ, "TMPDIR": private},
    )
    cluster.shutdown()
sys.exit(done.returncode)

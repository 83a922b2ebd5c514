"""Ansible's usual output, plus a file of events for Pinion, one JSON object a line."""

from __future__ import annotations

DOCUMENTATION = """
name: pinion_results
type: stdout
short_description: The default output, and results for Pinion
description: Appends events to the file that PINION_PLAY_EVENTS names.
extends_documentation_fragment:
  - default_callback
  - result_format_callback
"""

import json
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING

from ansible.plugins.callback import default
from ansible.plugins.connection import ConnectionBase

if TYPE_CHECKING:
    from ansible.executor.stats import AggregateStats
    from ansible.executor.task_result import CallbackTaskResult
    from ansible.inventory.host import Host
    from ansible.playbook.play import Play
    from ansible.playbook.task import Task


def record(event: str, **fields: object) -> None:
    """Close the file each time, so that a killed run leaves all that it did."""
    with open(os.environ["PINION_PLAY_EVENTS"], "a", encoding="ascii") as events:
        events.write(json.dumps({"event": event, **fields}) + "\n")


def cause(result: Mapping[str, object]) -> str:
    """Say why a task failed. Ansible has already censored a no_log result."""
    if "censored" in result:
        return "the task has no_log, which hides the cause"
    items = result.get("results")
    for item in items if isinstance(items, list) else []:
        if isinstance(item, Mapping) and (item.get("failed") or item.get("unreachable")):
            return cause(item)
    parts = (result.get(key) for key in ("msg", "stderr", "module_stderr"))
    return "\n".join(str(part) for part in parts if part)


def keep_local_files_in_scratch() -> None:
    """Move the temporary files of local tasks out of the worker's home.

    No setting can: remote_tmp holds for every connection, and is read before a task's connection is a variable.
    """
    update_vars = ConnectionBase.update_vars

    def redirect(connection: ConnectionBase, variables: dict[str, object]) -> None:
        if connection.transport == "local":
            for option in ("remote_tmp", "async_dir"):
                connection._shell.set_option(option, os.environ["TMPDIR"])
        update_vars(connection, variables)

    ConnectionBase.update_vars = redirect


class CallbackModule(default.CallbackModule):
    """A stdout callback, because Ansible runs nothing when that one does not load."""

    CALLBACK_NAME = "pinion_results"

    def __init__(self) -> None:
        super().__init__()
        self.play_name = ""
        keep_local_files_in_scratch()

    def record_result(self, result: CallbackTaskResult, status: str, ignored: bool = False) -> None:
        record(
            "result",
            play=self.play_name,
            task=result.task_name,
            host=result.host.get_name(),
            status=status,
            ignored=bool(ignored),
            message=cause(result.result) if status in ("failed", "unreachable") else "",
        )

    def _handle_warnings_and_exception(self, result: CallbackTaskResult) -> None:
        """Ansible would print these even for a no_log task, and they may quote its values."""
        if "censored" in result.result:
            for key in ("exception", "warnings", "deprecations"):
                result.result.pop(key, None)
        super()._handle_warnings_and_exception(result)

    def v2_playbook_on_play_start(self, play: Play) -> None:
        self.play_name = play.get_name()
        super().v2_playbook_on_play_start(play)

    def v2_playbook_on_no_hosts_matched(self) -> None:
        record("no_hosts", play=self.play_name)
        super().v2_playbook_on_no_hosts_matched()

    def v2_runner_on_start(self, host: Host, task: Task) -> None:
        record("start")
        super().v2_runner_on_start(host, task)

    def v2_runner_on_ok(self, result: CallbackTaskResult) -> None:
        self.record_result(result, "changed" if result.is_changed() else "ok")
        super().v2_runner_on_ok(result)

    def v2_runner_on_skipped(self, result: CallbackTaskResult) -> None:
        self.record_result(result, "skipped")
        super().v2_runner_on_skipped(result)

    def v2_runner_on_failed(self, result: CallbackTaskResult, ignore_errors: bool = False) -> None:
        self.record_result(result, "failed", ignore_errors)
        super().v2_runner_on_failed(result, ignore_errors)

    def v2_runner_on_unreachable(self, result: CallbackTaskResult) -> None:
        self.record_result(result, "unreachable", result.task.ignore_unreachable)
        if result.task.action == "gather_facts":
            record("no_facts")
        super().v2_runner_on_unreachable(result)

    def v2_playbook_on_stats(self, stats: AggregateStats) -> None:
        record("end", failures=stats.failures)
        super().v2_playbook_on_stats(stats)

"""`doctor` against the client: each set-up is judged by both, and they must agree."""

import json
import subprocess

import pytest
from rig import PINNED, Rig, hook, hooks, steps
from support import BIN, FIRST_WITH_MODULES, OLD_CLIENTS, SYSTEM_PATH, background, conversation, tripline, write
from test_setup import ON_PATH, client, install_plugin

FOLDER_PLUGIN = "tripline@skills-dir"


def new_rig(**options):
    return Rig(steps([background("echo READY; sleep 300", {"pattern": "READY"})]), env=ON_PATH, **options)


def edit(path, **keys):
    write(path, json.dumps((json.loads(path.read_text()) if path.exists() else {}) | keys))


def trust(rig, *folders):
    edit(rig.home / ".claude.json", projects={str(folder): {"hasTrustDialogAccepted": True} for folder in folders})


def git(folder, *words):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    subprocess.run(["git", *identity, *words], cwd=folder, check=True, capture_output=True)


def with_policy(rig, name, policy):
    """The words that run a command with these managed settings, which only its own mount namespace has."""
    write(rig.root / "etc/claude-code" / name, json.dumps(policy))
    mount = f'mount -t overlay overlay -o lowerdir={rig.root}/etc:/etc /etc && exec "$@"'
    return ["unshare", "--mount", "sh", "-c", mount, "sh"]


def doctor(rig, prefix=(), folder=None):
    command = [*prefix, BIN / "tripline", "doctor", "--json", "--client", rig.command[-1]]
    env = rig.env | {"PATH": f"{BIN}:{SYSTEM_PATH}"}
    ran = subprocess.run(command, env=env, cwd=folder or rig.project, capture_output=True, text=True)
    report = json.loads(ran.stdout)
    assert ran.returncode == (0 if report["ok"] else 1)
    return report


def details(report, key, value):
    return "\n".join(check["detail"] for check in report["checks"] if check[key] == value)


def run_client(rig, prefix=()):
    """What of tripline the client shows: a subset of "arms" and "module"."""
    rig.command = [*prefix, *rig.command]
    rig.start("go")
    assert rig.until(rig.turn_ends, 90)
    shown = set()
    if "Triggers armed" in conversation(rig.requests[-1]):
        shown.add("arms")
    if "triggers" in rig.requests[0].tool("Bash")["description"]:
        shown.add("module")
    return shown


def assert_works(rig, prefix=()):
    assert details(doctor(rig, prefix), "status", "fail") == ""
    assert run_client(rig, prefix) == {"arms", "module"}


def assert_broken(rig, cause, prefix=()):
    assert cause in details(doctor(rig, prefix), "status", "fail")
    assert run_client(rig, prefix) != {"arms", "module"}


def test_doctor_confirms_only_what_the_client_has_run_since_the_settings_changed():
    with new_rig() as rig:
        tripline(rig, "install")
        assert "has yet to run tripline here" in tripline(rig, "doctor")
        assert run_client(rig) == {"arms", "module"}
        report = doctor(rig)
        assert details(report, "status", "warn") == ""
        assert report["confirmed"]
        assert not doctor(rig, folder=rig.tmp)["confirmed"]
        edit(rig.project / ".claude/settings.json", cleanupPeriodDays=30)
        report = doctor(rig)
        assert f"not since {rig.project}/.claude/settings.json changed" in details(report, "name", "last-run")
        assert not report["confirmed"]


@pytest.mark.parametrize("version", [OLD_CLIENTS[0], PINNED])
def test_the_guard_alone_is_confirmed_by_a_prompt(version):
    with new_rig(version=version) as rig:
        tripline(rig, "install", "--only", "guard")
        run_client(rig)
        assert doctor(rig)["confirmed"]


@pytest.mark.parametrize("flags", [("--bare",), ("--setting-sources", "")], ids=["bare", "no-sources"])
def test_a_host_that_skips_the_hooks_confirms_nothing(flags):
    with new_rig(flags=flags) as rig:
        tripline(rig, "install")
        assert "arms" not in run_client(rig)
        assert "has never run tripline-watch" in details(doctor(rig), "name", "last-run")


@pytest.mark.parametrize("version, scope", [(PINNED, "user"), (PINNED, "project"), (FIRST_WITH_MODULES, "user")])
def test_a_value_that_the_schema_rejects(version, scope):
    with new_rig(version=version) as rig:
        tripline(rig, "install", "--scope", scope)
        path = (rig.home if scope == "user" else rig.project) / ".claude/settings.json"
        edit(path, cleanupPeriodDays="30")
        assert f"rejects a value in {path}" in details(doctor(rig), "status", "fail")
        assert "arms" not in run_client(rig)


def test_a_value_that_the_client_only_skips_is_no_fault():
    with new_rig() as rig:
        tripline(rig, "install")
        edit(rig.home / ".claude/settings.json", permissions={"allow": ["Bash", "bad(("]}, env={"NUMBER": 1})
        assert_works(rig)


def test_asking_the_client_runs_nothing_that_the_settings_name():
    with new_rig() as rig:
        touch = f"touch {rig.root}/ran"
        helpers = dict.fromkeys(["apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "otelHeadersHelper"], touch)
        events = hooks(*(hook(event, touch) for event in ("SessionStart", "Setup", "SessionEnd")))
        edit(rig.project / ".claude/settings.json", **helpers, **events)
        assert details(doctor(rig), "name", "settings") == ""
        assert not (rig.root / "ran").exists()


@pytest.mark.parametrize(
    "name", ["CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE"]
)
def test_a_variable_that_switches_it_off(name):
    with new_rig() as rig:
        tripline(rig, "install")
        edit(rig.home / ".claude/settings.json", env={name: "1"})
        assert_broken(rig, f"{name} is set in {rig.home}")


def test_settings_can_switch_a_variable_back_off():
    with new_rig() as rig:
        tripline(rig, "install")
        rig.env["CLAUDE_CODE_DISABLE_BACKGROUND_TASKS"] = "true"
        assert "is set in this shell" in details(doctor(rig), "status", "fail")
        edit(rig.home / ".claude/settings.json", env={"CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "0"})
        assert_works(rig)


@pytest.mark.parametrize("ways", [["install"], ["marketplace"], ["install", "marketplace"]], ids="+".join)
def test_a_disabled_plugin(ways):
    with new_rig() as rig:
        if "install" in ways:
            tripline(rig, "install")
        if "marketplace" in ways:
            install_plugin(rig)
        plugin = "tripline@tripline" if "marketplace" in ways else FOLDER_PLUGIN
        client(rig, "plugin", "disable", plugin)
        assert_broken(rig, f"{plugin} is disabled")


@pytest.mark.parametrize("version", [FIRST_WITH_MODULES, PINNED])
def test_a_project_install_in_an_untrusted_folder(version):
    with new_rig(version=version) as rig:
        tripline(rig, "install", "--scope", "project", version=PINNED)
        trust(rig, rig.root)
        assert "does not trust" in details(doctor(rig), "status", "fail")
        assert "module" not in run_client(rig)
        assert bool(rig.heard('"matchedLine":"READY"', 20 if version == PINNED else 3)) == (version == PINNED)


def test_a_user_install_makes_up_for_an_untrusted_folder():
    with new_rig() as rig:
        tripline(rig, "install", "--scope", "project")
        tripline(rig, "install")
        trust(rig)
        assert_works(rig)


@pytest.mark.parametrize(
    "policy",
    [
        {"allowManagedHooksOnly": True},
        {"disableAllHooks": True},
        {"strictPluginOnlyCustomization": ["hooks"]},
        {"strictPluginOnlyCustomization": ["skills"]},
        {"strictKnownMarketplaces": []},
        {"allowedMarketplaces": []},
        {"blockedMarketplaces": [{"source": "skills-dir"}]},
        {"enabledPlugins": {FOLDER_PLUGIN: False}},
    ],
    ids=json.dumps,
)
def test_managed_settings_that_forbid_it(policy):
    name = "managed-settings.json" if "allowManagedHooksOnly" in policy else "managed-settings.d/10-hooks.json"
    with new_rig() as rig:
        tripline(rig, "install")
        assert_broken(rig, f"in /etc/claude-code/{name}", with_policy(rig, name, policy))


def test_managed_settings_that_allow_the_folder_s_plugin():
    with new_rig() as rig:
        tripline(rig, "install")
        policy = {"strictKnownMarketplaces": [{"source": "skills-dir"}]}
        assert_works(rig, with_policy(rig, "managed-settings.json", policy))


def test_managed_settings_that_allow_the_marketplace_s_plugin():
    with new_rig() as rig:
        install_plugin(rig)
        assert_works(rig, with_policy(rig, "managed-settings.json", {"strictPluginOnlyCustomization": True}))


def test_managed_hooks_only_spares_the_hooks_of_a_plugin_that_it_enables():
    with new_rig() as rig:
        install_plugin(rig)
        policy = {"allowManagedHooksOnly": True, "enabledPlugins": {"tripline@tripline": True}}
        prefix = with_policy(rig, "managed-settings.json", policy)
        report = doctor(rig, prefix)
        assert report["ok"]
        assert "can keep it from loading" in details(report, "name", "module")
        assert run_client(rig, prefix) == {"arms"}


def test_the_lists_of_managed_drop_ins_add_up():
    with new_rig() as rig:
        tripline(rig, "install")
        with_policy(rig, "managed-settings.json", {"blockedMarketplaces": [{"source": "skills-dir"}]})
        other = {"blockedMarketplaces": [{"source": "github", "repo": "owner/other"}]}
        prefix = with_policy(rig, "managed-settings.d/10-more.json", other)
        assert_broken(rig, "blockedMarketplaces in /etc/claude-code/managed-settings.json", prefix)


@pytest.mark.parametrize(
    "key, is_listed",
    [("strictKnownMarketplaces", False), ("strictKnownMarketplaces", True), ("blockedMarketplaces", True)],
)
def test_managed_lists_of_marketplaces_apply_to_an_installed_plugin(key, is_listed):
    with new_rig() as rig:
        install_plugin(rig)
        ours = {"source": "directory", "path": str(rig.root / "marketplace")}
        prefix = with_policy(rig, "managed-settings.json", {key: [ours] if is_listed else []})
        if key == "strictKnownMarketplaces" and is_listed:
            assert_works(rig, prefix)
        else:
            assert_broken(rig, key, prefix)


MANAGED_MODULES_ONLY = {"cc-plugin-sec-default@builtin": {"options": {"allowManagedModsOnly": True}}}


@pytest.mark.parametrize(
    "policy, cause",
    [
        ({"cleanupPeriodDays": 30}, ""),
        ({"allowedMcpServers": [{"serverName": "other"}]}, "allowedMcpServers"),
        ({"pluginConfigs": MANAGED_MODULES_ONLY}, "allowManagedModsOnly"),
    ],
    ids=["plain", "servers", "modules"],
)
def test_doctor_names_the_policy_that_takes_the_tool_away(policy, cause):
    with new_rig() as rig:
        tripline(rig, "install")
        prefix = with_policy(rig, "managed-settings.d/10-policy.json", policy)
        assert details(doctor(rig, prefix), "name", "module").split(" in /etc/claude-code/")[0] == cause
        assert "arms" in run_client(rig, prefix)
        assert bool(rig.requests[0].tool("WatchOutput")) == (not cause)


@pytest.mark.parametrize("is_read", [True, False])
def test_doctor_names_the_remote_flag_that_switches_modules_off(is_read):
    with new_rig() as rig:
        tripline(rig, "install")
        # The rig turns telemetry off, and then the client ignores the flags that it has cached.
        if is_read:
            rig.env["CLAUDE_CODE_GB_DISK_CACHE_WHEN_TELEMETRY_OFF"] = "1"
        edit(rig.home / ".claude.json", cachedGrowthBookFeatures={"tengu_plugin_hooks_modules": False})
        assert ("tengu_plugin_hooks_modules" in details(doctor(rig), "status", "warn")) == is_read
        assert run_client(rig) == ({"arms"} if is_read else {"arms", "module"})


def test_a_local_install_from_a_subfolder_serves_the_repository():
    with new_rig() as rig:
        root, subfolder = rig.project, rig.project / "src"
        git(root, "init")
        (root / ".claude").rmdir()
        subfolder.mkdir()
        rig.project = subfolder
        tripline(rig, "install", "--scope", "local")
        rig.project = root
        assert_works(rig)
        assert doctor(rig, folder=subfolder)["confirmed"]


def test_a_client_in_a_subfolder_misses_the_project_s_settings_and_doctor_says_so():
    with new_rig() as rig:
        git(rig.project, "init")
        tripline(rig, "install", "--scope", "project")
        rig.project /= "src"
        rig.project.mkdir()
        assert run_client(rig) == set()
        report = doctor(rig)
        assert "a client started in the current folder would miss" in details(report, "status", "warn")
        assert not report["confirmed"]


@pytest.mark.parametrize("version", [FIRST_WITH_MODULES, PINNED])
def test_a_worktree_has_the_local_settings_of_its_repository(version):
    with new_rig(version=version) as rig:
        tripline(rig, "install")
        git(rig.project, "init")
        git(rig.project, "commit", "--allow-empty", "-m", "Start")
        git(rig.project, "worktree", "add", "../worktree")
        edit(rig.project / ".claude/settings.local.json", disableAllHooks=True)
        rig.project = rig.root / "worktree"
        assert not doctor(rig)["ok"]
        assert "arms" not in run_client(rig)

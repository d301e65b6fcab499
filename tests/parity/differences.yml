---
# Each test that passes bare and not inside, under the control that causes it. After an edit, run make docs.
# A test is named by its suite, its part and its own name. `tiers` narrows an entry to some tiers.
- boundary: account.unprivileged
  effect: The agent is in none of the user's other groups, so it cannot give a file to one.
  tests:
    - cpython test_os test.test_os.ChownFileTests.test_chown_gid
    - coreutils chgrp basic
    - coreutils chgrp default-no-deref
    - coreutils chgrp deref
    - coreutils chgrp no-x
    - coreutils chgrp posix-H
    - coreutils chgrp recurse
    - coreutils cp existing-perm-race

- boundary: account.unprivileged
  effect: >-
    The host's other accounts do not exist inside. Their names are unknown, and an attempt to use their ids fails with
    `EINVAL`, where bare it fails with `EPERM` or, in an ACL, works.
  tests:
    - cpython test_subprocess test.test_subprocess.POSIXProcessTestCase.test_group
    - cpython test_subprocess test.test_subprocess.POSIXProcessTestCase.test_user
    - coreutils cp acl
    - coreutils ls acl
    - coreutils mv acl

- boundary: process.privileges
  effect: >-
    No namespace can be made, so Chromium needs `--no-sandbox`. `clone3` fails with `ENOSYS`, because a filter cannot
    read its flags, and C libraries then use `clone`.
  tests:
    - builds browser own-sandbox
    - go syscall TestAmbientCapsUserns
    - go syscall TestCloneNEWUSERAndRemap/setgroups=false
    - go syscall TestEmptyCredGroupsDisableSetgroups
    - go syscall TestPidFDClone3
    - go syscall TestPidFDWithUserNS
    - go syscall TestUnshareUidGidMapping

- boundary: process.privileges
  effect: A file cannot be given a [set-uid or set-gid bit](system-calls.md#set-id-bits).
  tests:
    - coreutils install install-C

- boundary: process.syscalls
  effect: A program can see that it runs under a system call filter. These tests then skip themselves.
  tests:
    - nix all test_unistd::test_execveat_absolute::test_cstring
    - nix all test_unistd::test_execveat_empty::test_cstring
    - nix all test_unistd::test_execveat_relative::test_cstring

- boundary: files.read
  effect: >-
    The host's package database is not shown, since packages' scripts can hold secrets. For `dpkg-query` and the tools
    that build on it, add `/var/lib/dpkg` to `files.read`.
  tiers: [native]
  tests:
    - builds tools installed-packages

- boundary: network.direct
  effect: Every address is local, so that connections reach the gateway. Binding to a foreign address therefore works.
  tests:
    - libuv all tcp_bind_error_addrnotavail_2

- boundary: files.hold
  effect: >-
    In a [nested repository](accept.md#nested-repositories), a new setting that is not known to be harmless is taken out
    during the run. Whether a test notices depends on its timing.
  tests:
    - git t2400 23
    - git t5000 60
    - git t5000 61
    - git t5000 62
    - git t5000 65

- boundary: files.hold
  effect: A new folder that can be entered but not listed is made readable, since a shell would find an `.envrc` in it.
  tests:
    - coreutils mkdir perm
    - coreutils rm unread2

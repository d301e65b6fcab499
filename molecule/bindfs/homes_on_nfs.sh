#!/bin/sh
# The host serves its own homes over loopback. Root cannot enter them.
set -eu
chmod 700 /home/*
cp -a /home /srv/homes
echo '/srv/homes 127.0.0.1(rw,async,root_squash,no_subtree_check)' >/etc/exports
exportfs -r
# A server that has just started grants no locks until its clients have had time to reclaim theirs.
echo Y >/proc/fs/nfsd/v4_end_grace || true
mount -t nfs4 127.0.0.1:/srv/homes /home

#!/bin/sh
# Afterwards, the only folder in which people can both write and run a program is /srv/team.
set -eu
useradd -m -s /bin/bash dana
install -d -m 1777 /srv/team
install -D /bin/true /home/shared/program
runuser -u dana -- sh -eu <<'END'
cd
git config --global user.name dana
git config --global user.email dana@lab.example
git config --global init.defaultBranch main
mkdir src
ssh-keygen -q -t ed25519 -N '' -f key
echo "dana@lab.example $(cat key.pub)" >signers
git config --global gpg.format ssh
git config --global gpg.ssh.allowedSignersFile ~/signers
git config --global user.signingKey ~/key
END
for folder in /var /tmp /run /dev/shm /home; do
  mountpoint -q $folder || mount --rbind $folder $folder
  mount -o remount,bind,noexec,nosuid,nodev $folder
done

#!/bin/sh
# Makes the person tester and files to protect. It runs on a real Mac and on a fake one.
set -eu
home=/Users/tester
for pair in "RealName tester" "PrimaryGroupID 20" "NFSHomeDirectory $home" "UserShell /bin/sh" "UniqueID 590"; do
  dscl . -create /Users/tester "${pair% *}" "${pair#* }"
done
dscacheutil -flushcache

mkdir -p /Users/Shared/sandbox-test $home/.tools $home/src/app $home/src/other
cd /Users/Shared/sandbox-test
mkdir -p public open work/conf/keys
for folder in public open work work/conf/keys; do echo content >$folder/file; done
chmod -R a+rwX public open
chmod -R go= work

cd $home
mkdir -p .claude/rules .claude/skills/deploy
echo 'Mind the gap.' >.claude/rules/own.md
printf -- '---\nname: deploy\ndescription: Ships the app.\n---\n' >.claude/skills/deploy/SKILL.md
echo token >.claude/skills/deploy/.env
echo '{"theme": "dark"}' >.claude/private.json
chmod 700 .claude
echo diary >diary
echo tool >.tools/tool
echo content >src/other/file
echo password >src/app/.env
echo code >src/app/main.py
printf '[user]\n\tname = Tester\n\temail = tester@example.org\n' >.gitconfig
chown -R 590:20 $home /Users/Shared/sandbox-test/work
chmod 750 $home
cd src/app
sudo -u tester -H sh -c 'git init -q -b main && git add main.py && git commit -qm first'

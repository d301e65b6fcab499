#!/bin/sh
# alice is listed by name, bob by his group, and carol not at all. None has sudo.
set -eu
groupadd developers
useradd -m -s /bin/bash -G developers bob
useradd -m -s /bin/bash carol
usermod -aG developers alice
install -d /srv/public
echo content >/srv/public/file
install -d -o bob -g developers -m 2770 /srv/team /srv/team/app /srv/team/app/keys
install -d -o carol -m 755 /srv/team/carols
for person in alice bob carol; do
  runuser -u $person -- sh -eu <<'END'
cd
chmod 755 .
git config --global user.name "$USER"
git config --global user.email "$USER@lab.example"
git config --global init.defaultBranch main
mkdir -p src/app src/other src/vault .ssh .config/editor dotfiles .tools/v9/bin .tools/v10/bin
echo "key of $USER" | tee .ssh/id >.tools/login
echo "notes of $USER" >dotfiles/notes
ln -s dotfiles/notes .notes
for version in v9 v10; do
  printf '#!/bin/sh\necho %s\n' $version >.tools/$version/bin/tool
  chmod 700 .tools/$version/bin/tool
done
echo other >src/other/file
cd src/app
echo "work of $USER" >README
git init -q
git add README
git commit -qm Start
END
done

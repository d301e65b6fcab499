#!/bin/sh
# Two domains on a local slapd, which sssd names as it would Active Directory's. Each has an alice, as the host does.
set -eu
systemctl stop slapd sssd
systemctl -q mask slapd
mkdir -p /var/lib/directory
cat >/etc/ldap/directory.conf <<'END'
include /etc/ldap/schema/core.schema
include /etc/ldap/schema/cosine.schema
include /etc/ldap/schema/nis.schema
moduleload /usr/lib/ldap/back_mdb.so
database mdb
suffix o=lab
rootdn cn=admin,o=lab
rootpw secret
directory /var/lib/directory
END

person() {
  printf 'dn: uid=%s,ou=%s,o=lab\nobjectClass: account\nobjectClass: posixAccount\ncn: %s\n' "$2" "$1" "$2"
  printf 'uid: %s\nuidNumber: %s\ngidNumber: %s\nhomeDirectory: %s\nloginShell: /bin/bash\n\n' "$2" "$3" "$4" "$5"
  install -d -o "$3" -g "$4" -m 700 "$5"
  setpriv --reuid "$3" --regid "$4" --clear-groups env -C "$5" HOME="$5" sh -euc '
    git config --global user.name "$0"; git config --global user.email "$0@corp.example"
    git init -qb main src/app; git -C src/app commit -q --allow-empty -m Start' "$2"
}
group() {
  printf 'dn: cn=%s,ou=%s,o=lab\nobjectClass: posixGroup\ncn: %s\ngidNumber: %s\n%b\n' "$2" "$1" "$2" "$3" "${4-}"
}
{
  printf 'dn: o=lab\nobjectClass: organization\no: lab\n\n'
  printf 'dn: ou=%s,o=lab\nobjectClass: organizationalUnit\nou: %s\n\n' new new old old
  group new staff 1543200512
  group new "Domain Users" 1543200513 'memberUid: bob\n'
  person new Alice 1543201104 1543200512 /home/alice@corp.example
  person new bob 1543201105 1543200512 /home/bob@corp.example
  person new carol 1543201106 1543200512 /home/carol@corp.example
  # These ids do not fit a signed 32-bit number.
  group old staff 3000000513
  person old alice 3000001104 3000000513 '/home/CORP\alice'
} >/etc/ldap/directory.ldif
slapadd -f /etc/ldap/directory.conf -l /etc/ldap/directory.ldif
printf '[Service]\nType=forking\nExecStart=/usr/sbin/slapd -f /etc/ldap/directory.conf -h ldap://127.0.0.1\n' \
  >/etc/systemd/system/directory.service

domain() {
  cat <<END
[domain/$1]
id_provider = ldap
auth_provider = none
ldap_uri = ldap://127.0.0.1
ldap_id_use_start_tls = false
ldap_search_base = ou=$2,o=lab
enumerate = false
case_sensitive = false
use_fully_qualified_names = true
full_name_format = $3
END
}
{
  cat <<'END'
[sssd]
domains = corp.example, CORP
services = nss, pam
re_expression = (((?P<domain>[^\\]+)\\(?P<name>.+$))|((?P<name>[^@]+)@(?P<domain>.+$))|(^(?P<name>[^@\\]+)$))
[nss]
memcache_timeout = 0
entry_negative_timeout = 0
END
  domain corp.example new '%1$s@%2$s'
  domain CORP old '%2$s\%1$s'
} >/etc/sssd/sssd.conf
chmod 600 /etc/sssd/sssd.conf
systemctl daemon-reload
systemctl start directory sssd
id alice@corp.example 'CORP\alice'

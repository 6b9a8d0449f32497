#!/bin/sh
# publish.sh REGISTRY URL PROJECT
# Puts a package named greet for npm, pip and cargo in the folder REGISTRY, and a project that locks them in PROJECT.
set -eu
registry=$1 url=$2 project=$3
cd "$(mktemp -d "$registry/work.XXXX")"
mkdir -p package greet-1.0.0/src greet-1.0.0.dist-info "$registry/simple/greet" "$registry/index/gr/ee" "$project/src" "$project/.cargo"
sum() { sha256sum "$registry/$1" | cut -d' ' -f1; }

echo '{"name": "greet", "version": "1.0.0"}' >package/package.json
echo 'console.log("from npm")' >package/index.js
tar -czf "$registry/greet.tgz" package
echo '{"name": "shop", "dependencies": {"greet": "1.0.0"}}' >"$project/package.json"
echo "registry=$url/" >"$project/.npmrc"
cat >"$project/package-lock.json" <<END
{
  "name": "shop",
  "lockfileVersion": 3,
  "requires": true,
  "packages": {
    "": {
      "name": "shop",
      "dependencies": {
        "greet": "1.0.0"
      }
    },
    "node_modules/greet": {
      "version": "1.0.0",
      "resolved": "$url/greet.tgz",
      "integrity": "sha512-$(openssl dgst -sha512 -binary "$registry/greet.tgz" | base64 -w0)"
    }
  }
}
END

wheel=greet-1.0.0-py3-none-any.whl
echo 'print("from pip")' >greet.py
printf 'Metadata-Version: 2.1\nName: greet\nVersion: 1.0.0\n' >greet-1.0.0.dist-info/METADATA
printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' >greet-1.0.0.dist-info/WHEEL
: >greet-1.0.0.dist-info/RECORD
python3 -m zipfile -c "$registry/$wheel" greet.py greet-1.0.0.dist-info
echo "<!DOCTYPE html><a href=\"/$wheel\">$wheel</a>" >"$registry/simple/greet/index.html"
printf -- '--index-url %s/simple\ngreet==1.0.0 --hash=sha256:%s\n' "$url" "$(sum $wheel)" >"$project/requirements.txt"

printf '[package]\nname = "greet"\nversion = "1.0.0"\nedition = "2021"\n' >greet-1.0.0/Cargo.toml
echo 'pub const FROM: &str = "from cargo";' >greet-1.0.0/src/lib.rs
tar -czf "$registry/greet.crate" greet-1.0.0
echo "{\"dl\": \"$url/{crate}.crate\", \"auth-required\": true}" >"$registry/index/config.json"
echo "{\"name\": \"greet\", \"vers\": \"1.0.0\", \"deps\": [], \"features\": {}, \"cksum\": \"$(sum greet.crate)\"}" >"$registry/index/gr/ee/greet"
printf '[registries.team]\nindex = "sparse+%s/index/"\ncredential-provider = "cargo:token"\n' "$url" >"$project/.cargo/config.toml"
printf '[package]\nname = "shop"\nversion = "1.0.0"\nedition = "2021"\n[dependencies]\ngreet = {version = "1", registry = "team"}\n' >"$project/Cargo.toml"
echo 'fn main() { println!("{}", greet::FROM); }' >"$project/src/main.rs"
cat >"$project/Cargo.lock" <<END
version = 4

[[package]]
name = "greet"
version = "1.0.0"
source = "sparse+$url/index/"
checksum = "$(sum greet.crate)"

[[package]]
name = "shop"
version = "1.0.0"
dependencies = [
 "greet",
]
END

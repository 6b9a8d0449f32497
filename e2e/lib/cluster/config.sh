# shellcheck shell=bash
# Writes the configuration of the node's programs into the current folder.

PAUSE_IMAGE=localhost/pause:dev

write_certificates() {
  cat >kubeadm.yaml <<YAML
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint:
  advertiseAddress: $NODE_IP
nodeRegistration:
  name: node
  criSocket: unix://$DIR/containerd.sock
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: $(kubeadm version -o short | grep -oE '^v[0-9.]+')
certificatesDir: $DIR/pki
encryptionAlgorithm: ECDSA-P256
networking:
  serviceSubnet: $SERVICE_CIDR
YAML
  kubeadm init phase certs all --config kubeadm.yaml
  kubeadm init phase kubeconfig all --config kubeadm.yaml --kubeconfig-dir "$DIR"
}

write_containerd_config() {
  mkdir cni
  cat >cni/pods.conflist <<JSON
{
  "cniVersion": "0.4.0",
  "name": "pods",
  "plugins": [{
    "type": "bridge",
    "bridge": "pods",
    "isDefaultGateway": true,
    "hairpinMode": true,
    "ipam": {"type": "host-local", "subnet": "$POD_CIDR"}
  }]
}
JSON
  cat >containerd.toml <<TOML
version = 2
root = "$DIR/containerd"
disabled_plugins = ["io.containerd.internal.v1.opt"]

[grpc]
address = "$DIR/containerd.sock"

[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "$PAUSE_IMAGE"
disable_apparmor = true
disable_hugetlb_controller = true
restrict_oom_score_adj = true

[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "/usr/lib/cni"
conf_dir = "$DIR/cni"
TOML
}

write_kubelet_config() {
  cat >kubelet.yaml <<YAML
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix://$DIR/containerd.sock
authentication:
  x509:
    clientCAFile: $DIR/pki/ca.crt
clusterDNS: [$NODE_IP]
clusterDomain: cluster.local
resolvConf: ""
volumePluginDir: /run/volume-plugins
maxPods: 250
failSwapOn: false
# The node is a guest on this machine: it may lack rights, and must not react to a full disk
# by evicting pods or deleting images that it cannot pull again.
featureGates:
  KubeletInUserNamespace: true
  KubeletCrashLoopBackOffMax: true
# Scenarios kill the same containers over and over.
crashLoopBackOff:
  maxContainerRestartPeriod: 1s
oomScoreAdj: $(</proc/self/oom_score_adj)
evictionHard:
  nodefs.available: "0%"
  imagefs.available: "0%"
imageGCHighThresholdPercent: 100
YAML
}

# The node answers for the cluster and for the names in ./hosts. No other name exists.
write_dns_config() {
  : >hosts
  echo '. 1 IN SOA node. node. 1 1 1 1 1' >empty.zone
  cat >Corefile <<CONF
cluster.local {
  bind $NODE_IP
  kubernetes cluster.local {
    kubeconfig $KUBECONFIG $(kubectl config current-context)
  }
}
. {
  bind $NODE_IP
  hosts $DIR/hosts {
    reload 1s
    fallthrough
  }
  file $DIR/empty.zone
}
CONF
  printf '%s\n' "nameserver $NODE_IP" 'search svc.cluster.local cluster.local' 'options ndots:5' >resolv.conf
  # Modules such as systemd-resolved's would ask the host.
  sed 's/^hosts:.*/hosts: files dns/' /etc/nsswitch.conf >nsswitch.conf
}

# There is no provisioner, so the default class draws on folders made up front, each used once.
write_storage() {
  local count=${SUPERAGENT_CLUSTER_VOLUMES:-250} n
  seq --format 'volumes/%.0f' "$count" | xargs mkdir -p
  cat >storage.yaml <<YAML
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: local
  annotations:
    storageclass.kubernetes.io/is-default-class: "true"
provisioner: kubernetes.io/no-provisioner
YAML
  for ((n = 1; n <= count; n++)); do
    echo "---
apiVersion: v1
kind: PersistentVolume
metadata:
  name: local-$n
spec:
  storageClassName: local
  accessModes: [ReadWriteOnce]
  capacity:
    storage: 1Ti
  local:
    path: $DIR/volumes/$n
  nodeAffinity:
    required:
      nodeSelectorTerms:
        - matchExpressions:
            - {key: kubernetes.io/hostname, operator: In, values: [node]}"
  done >>storage.yaml
}

#!/usr/bin/env bash
# Hadoop's own HDFS and YARN, on the three hosts of hosts.sh. Needs root, Java 17 and Maven.
# h1 has the NameNode and the ResourceManager; each host has a DataNode and a NodeManager.
# h1 and h2 are in /rack1, h3 in /rack2. Clients set HADOOP_CONF_DIR=DIR/hadoop/conf.
#   hadoop.sh up DIR | down DIR           after hosts.sh up DIR
#   hadoop.sh stop DIR HOST DAEMON | start DIR HOST DAEMON     such as: stop DIR h2 datanode
#   hadoop.sh dfs DIR HOST ARGUMENT... | yarn DIR HOST ARGUMENT...     `hdfs dfs`, `yarn application`
# TOOLS: where the jars are installed (default DIR/tools).
set -euo pipefail
[ $# -ge 2 ] || { sed -n '2,8p' "$0" >&2; exit 2; }
here=$(dirname "$(realpath "$0")") verb=$1 dir=$(realpath -m "$2"); shift 2
home=$(realpath -m "${TOOLS:-$dir/tools}")/hadoop s=$dir/hadoop
hosts=(h1 h2 h3)
declare -A classes=(
  [namenode]=hdfs.server.namenode.NameNode [datanode]=hdfs.server.datanode.DataNode
  [resourcemanager]=yarn.server.resourcemanager.ResourceManager
  [nodemanager]=yarn.server.nodemanager.NodeManager
  [dfs]=fs.FsShell [yarn]=yarn.client.cli.ApplicationCLI)

die() { echo "hadoop.sh: $*" >&2; exit 1; }
# The recorded process is ours only while its command line still names this state directory.
alive() { pid=$(cat "$1" 2>/dev/null) && grep -qszF "$s/conf" "/proc/$pid/cmdline"; }

hadoop() {
  local host=$1 class=${classes[$2]}; shift 2
  exec "$here/hosts.sh" run "$dir" "$host" env -i PATH=/usr/local/bin:/usr/bin:/bin HADOOP_HOME="$home" \
    "$(command -v java)" -Xmx384m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -Xshare:auto \
    --add-opens=java.base/java.lang=ALL-UNNAMED -Djava.net.preferIPv4Stack=true -Dstate="$s/$host" \
    -cp "$s/conf:$home/jars/*" "org.apache.hadoop.$class" "$@"
}

site() {
  local file=$s/conf/$1-site.xml pair; shift
  { echo '<configuration>'
    for pair; do echo "<property><name>${pair%%=*}</name><value>${pair#*=}</value></property>"; done
    echo '</configuration>'; } >"$file"
}

configure() {
  for i in 1 2 3; do
    rack=/rack$((i < 3 ? 1 : 2)); echo "h$i $rack"; echo "10.77.0.$i $rack"
  done >"$s/conf/racks"
  site core fs.defaultFS=hdfs://h1:8020 'hadoop.tmp.dir=${state}' \
    net.topology.node.switch.mapping.impl=org.apache.hadoop.net.TableMapping \
    net.topology.table.file.name="$s/conf/racks" hadoop.security.token.service.use_ip=true
  site hdfs dfs.replication=2 dfs.blocksize=1048576 dfs.heartbeat.interval=1 \
    dfs.namenode.safemode.extension=0 dfs.namenode.redundancy.considerLoad=false
  site yarn yarn.resourcemanager.hostname=h1 'yarn.resourcemanager.address=${yarn.resourcemanager.hostname}:8032' \
    yarn.nodemanager.resource.memory-mb=4096 yarn.nodemanager.resource.cpu-vcores=4 \
    yarn.scheduler.minimum-allocation-mb=128 yarn.scheduler.maximum-allocation-mb=4096 \
    yarn.nodemanager.disk-health-checker.enable=false yarn.nodemanager.vmem-check-enabled=false \
    yarn.nodemanager.disk-health-checker.max-disk-utilization-per-disk-percentage=100 \
    yarn.nodemanager.container-monitor.interval-ms=500 yarn.nodemanager.resource.memory.enforced=false \
    yarn.resourcemanager.nodemanagers.heartbeat-interval-ms=200 \
    'yarn.nodemanager.log-dirs=${state}/logs'
  site capacity yarn.scheduler.capacity.root.queues=default,night \
    yarn.scheduler.capacity.root.{default,night}.{capacity=50,user-limit-factor=2} \
    yarn.scheduler.capacity.maximum-am-resource-percent=0.5
  mv "$s/conf/capacity-site.xml" "$s/conf/capacity-scheduler.xml"
  printf '%s\n' 'log4j.rootLogger=INFO,e' 'log4j.appender.e=org.apache.log4j.ConsoleAppender' \
    'log4j.appender.e.target=System.err' 'log4j.appender.e.layout=org.apache.log4j.SimpleLayout' \
    >"$s/conf/log4j.properties"
}

launch() {
  (hadoop "$1" "$2") </dev/null >"$s/log/$1-$2" 2>&1 &
  echo $! >"$s/pid/$1-$2"
}

await() {
  local end=$((SECONDS + 240)) said='successfully registered with NN'
  [ "$2" = datanode ] || said='Registered with ResourceManager'
  until grep -qs "$said" "$s/log/$1-$2"; do
    kill -0 "$(cat "$s/pid/$1-$2")" && ((SECONDS < end)) || die "$2 did not start; see $s/log"
    sleep 0.5
  done
}

stop() { if alive "$1"; then kill -KILL "$pid"; while alive "$1"; do sleep 0.1; done; fi; rm -f "$1"; }
down() { for file in "$s"/pid/*; do stop "$file"; done; }

up() {
  [ -d "$home/jars" ] ||
    mvn -q -B -f "$here/hadoop-pom.xml" dependency:copy-dependencies -DoutputDirectory="$home/jars"
  down; rm -rf "$s"; mkdir -p "$s"/{conf,log,pid}
  configure
  trap down EXIT
  (trap - EXIT; hadoop h1 namenode -format -nonInteractive) >"$s/log/format" 2>&1
  launch h1 namenode; launch h1 resourcemanager
  for host in "${hosts[@]}"; do launch "$host" datanode; launch "$host" nodemanager; done
  for host in "${hosts[@]}"; do await "$host" datanode; await "$host" nodemanager; done
  trap - EXIT
  echo "up: HADOOP_CONF_DIR=$s/conf"
}

case $verb in
  up | down) $verb ;;
  stop) stop "$s/pid/$1-$2" ;;
  start) launch "$1" "$2"; await "$1" "$2" ;;
  dfs) hadoop "$1" dfs "${@:2}" ;;
  yarn) hadoop "$1" yarn application "${@:2}" ;;
  *) die "unknown command $verb" ;;
esac

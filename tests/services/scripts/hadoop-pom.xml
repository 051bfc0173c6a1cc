<project xmlns="http://maven.apache.org/POM/4.0.0">
  <!-- Hadoop's own servers and command line, for hadoop.sh. -->
  <modelVersion>4.0.0</modelVersion>
  <groupId>firesteel</groupId>
  <artifactId>hadoop-for-tests</artifactId>
  <version>0</version>
  <properties>
    <hadoop.version>3.5.0</hadoop.version>
  </properties>
  <dependencies>
    <dependency>
      <groupId>org.apache.hadoop</groupId>
      <artifactId>hadoop-minicluster</artifactId>
      <version>${hadoop.version}</version>
    </dependency>
  </dependencies>
</project>

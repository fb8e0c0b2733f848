<?xml version="1.0" encoding="UTF-8"?>
<!-- Names the jars of the test broker, for .ci/install to fetch. Nothing is built from it. -->
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>scorewatch</groupId>
  <artifactId>test-broker</artifactId>
  <version>0</version>
  <packaging>pom</packaging>
  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId>
      <artifactId>kafka_2.13</artifactId>
      <version>4.1.0</version>
    </dependency>
    <!-- Without a binding the broker logs nothing, and a failed start cannot be explained. -->
    <dependency>
      <groupId>org.slf4j</groupId>
      <artifactId>slf4j-simple</artifactId>
      <version>1.7.36</version>
    </dependency>
  </dependencies>
</project>

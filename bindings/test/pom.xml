<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
         xsi:schemaLocation="http://maven.apache.org/POM/4.0.0 https://maven.apache.org/xsd/maven-4.0.0.xsd">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>dev.stowline</groupId>
    <artifactId>stowline-parent</artifactId>
    <version>0.2.0</version>
    <relativePath>../..</relativePath>
  </parent>
  <artifactId>stowline-test</artifactId>
  <description>For an app's unit tests: the real core, with an in-process backend.</description>

  <properties>
    <kotlin.compiler.jvmTarget>1.8</kotlin.compiler.jvmTarget>
    <kotlin.compiler.languageVersion>2.0</kotlin.compiler.languageVersion>
    <kotlin.compiler.apiVersion>2.0</kotlin.compiler.apiVersion>
    <stowline.dokka.phase>package</stowline.dokka.phase>
  </properties>

  <dependencies>
    <dependency>
      <groupId>dev.stowline</groupId>
      <artifactId>stowline-jvm</artifactId>
      <version>${project.version}</version>
    </dependency>
    <!-- The last version that was built with Kotlin 1.9. -->
    <dependency>
      <groupId>org.jetbrains.kotlinx</groupId>
      <artifactId>kotlinx-serialization-json-jvm</artifactId>
      <version>1.6.3</version>
      <exclusions>
        <exclusion><groupId>org.jetbrains.kotlin</groupId><artifactId>*</artifactId></exclusion>
      </exclusions>
    </dependency>
  </dependencies>

  <build>
    <plugins>
      <plugin>
        <groupId>org.jetbrains.kotlin</groupId>
        <artifactId>kotlin-maven-plugin</artifactId>
        <configuration>
          <args combine.children="append">
            <arg>-Xexplicit-api=strict</arg>
            <arg>-Xjdk-release=1.8</arg>
            <arg>-Xfriend-paths=${stowline.kotlin.outputs}</arg>
          </args>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>

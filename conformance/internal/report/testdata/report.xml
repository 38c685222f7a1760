<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="sheaf-check">
 <testsuite name="npu:0" tests="7" failures="2" errors="1" skipped="3">
  <properties>
   <property name="format" value="sheaf-check"></property>
   <property name="version" value="1"></property>
   <property name="library" value="v1.2.3"></property>
   <property name="go" value="go1.26"></property>
   <property name="host" value="linux/arm64"></property>
   <property name="tier" value="quick"></property>
   <property name="filter" value=""></property>
   <property name="model" value="910B�[2J"></property>
   <property name="driver" value="CANN 8"></property>
   <property name="platform" value="stand-in"></property>
   <property name="inexact_sums" value="true"></property>
   <property name="digest" value="sha256:24202e3048fa5a36dd45ad243eab728b5a8f883445a9c838e2b5a84cfd818e02"></property>
  </properties>
  <testcase name="contract/a" classname="npu:0.contract" time="0.000">
   <skipped message="skipped: no room">no room</skipped>
  </testcase>
  <testcase name="roll/int8/a" classname="npu:0.roll" time="0.250"></testcase>
  <testcase name="roll/int8/b" classname="npu:0.roll" time="0.000">
   <skipped message="unsupported: no">no</skipped>
  </testcase>
  <testcase name="roll/float16/a" classname="npu:0.roll" time="0.000">
   <failure message="fail: 1 &lt; 2">1 &lt; 2&#xA;in Roll&#xA;repeat with: again</failure>
  </testcase>
  <testcase name="roll/float32/a" classname="npu:0.roll" time="0.000">
   <skipped message="expected failure: wrong">wrong&#xA;listed as an expected failure: erratum</skipped>
  </testcase>
  <testcase name="roll/float64/a" classname="npu:0.roll" time="0.000">
   <failure message="unexpected pass: listed as an expected failure: erratum">listed as an expected failure: erratum</failure>
  </testcase>
  <testcase name="run" classname="npu:0" time="0">
   <error message="a leak">a leak</error>
  </testcase>
  <system-out>digest sha256:24202e3048fa5a36dd45ad243eab728b5a8f883445a9c838e2b5a84cfd818e02</system-out>
 </testsuite>
</testsuites>

<?xml version="1.0" encoding="utf-8"?>
<manifest xmlns:android="http://schemas.android.com/apk/res/android" package="dev.stowline.android">

  <uses-sdk android:minSdkVersion="23" />

  <uses-permission android:name="android.permission.INTERNET" />
  <uses-permission android:name="android.permission.ACCESS_NETWORK_STATE" />
  <!-- A job survives a reboot only with this. -->
  <uses-permission android:name="android.permission.RECEIVE_BOOT_COMPLETED" />

  <application>
    <service
        android:name="dev.stowline.android.UploadJobService"
        android:exported="false"
        android:permission="android.permission.BIND_JOB_SERVICE" />
  </application>
</manifest>

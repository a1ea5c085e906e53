<?xml version="1.0" encoding="utf-8"?>
<manifest xmlns:android="http://schemas.android.com/apk/res/android">

  <!-- Permits an http:// receiver on the LAN. Stowline also requires backend.allowCleartext, which Settings sets. -->
  <application
      android:name=".DemoApp"
      android:allowBackup="false"
      android:icon="@drawable/ic_launcher"
      android:label="@string/app_name"
      android:theme="@style/Demo"
      android:usesCleartextTraffic="true">

    <activity
        android:name=".warehouse.WarehouseScreen"
        android:exported="true"
        android:windowSoftInputMode="stateHidden|adjustPan">
      <intent-filter>
        <action android:name="android.intent.action.MAIN" />
        <category android:name="android.intent.category.LAUNCHER" />
      </intent-filter>
    </activity>
    <activity android:name=".attendance.AttendanceScreen" />
    <activity android:name=".review.ReviewScreen" />
    <activity
        android:name=".settings.SettingsScreen"
        android:windowSoftInputMode="stateHidden|adjustResize" />

    <provider
        android:name=".warehouse.PhotoProvider"
        android:authorities="dev.stowline.handheld.photo"
        android:exported="false"
        android:grantUriPermissions="true" />
  </application>
</manifest>

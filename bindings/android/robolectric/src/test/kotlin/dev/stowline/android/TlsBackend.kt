package dev.stowline.android

import okhttp3.mockwebserver.MockResponse
import okhttp3.mockwebserver.MockWebServer
import okhttp3.tls.HandshakeCertificates
import okhttp3.tls.HeldCertificate

/** An HTTPS server with a self-signed certificate, which accepts one document. */
class TlsBackend : AutoCloseable {
    val identity = HeldCertificate.Builder().addSubjectAlternativeName("127.0.0.1").build()
    val server = MockWebServer().apply {
        useHttps(HandshakeCertificates.Builder().heldCertificate(identity).build().sslSocketFactory(), false)
        enqueue(MockResponse().setBody("{}"))
    }

    override fun close() = server.close()
}

/** A config for a non-idempotent backend. [extraMembers] has further members of `backend`, each preceded by a comma. */
fun createRestConfig(url: String, extraMembers: String = "") = """
    {"terminalId": "WH0007", "submit": {"probeBeforeFlush": false},
     "backend": {"url": "$url", "protocol": "rest", "idempotent": false, "reply": "httpStatus",
                 "routes": {"note": "/notes"} $extraMembers}}
"""

package dev.stowline

import okhttp3.OkHttpClient
import java.io.File
import java.lang.reflect.Proxy
import java.lang.reflect.Array as JavaArray

/** Loads the classes that `api.txt` lists. */
fun loadPublicClasses(): List<Class<*>> = Regex("class (dev/stowline/\\S+)")
    .findAll(File("../../bindings/kotlin/api.txt").readText())
    .map { Class.forName(it.groupValues[1].replace('/', '.')) }
    .toList()

/** Returns a value of [type], which is equal on each call. A primitive is zero or false only if [isZero]. */
fun createSample(type: Class<*>, isZero: Boolean = false): Any = when {
    isZero -> JavaArray.get(JavaArray.newInstance(type, 1), 0)

    type.kotlin in SAMPLES -> SAMPLES.getValue(type.kotlin)

    type.isEnum -> type.enumConstants.first()

    type.isInterface -> Proxy.newProxyInstance(type.classLoader, arrayOf(type)) { _, _, _ -> null }

    else -> type.constructors.filterNot { it.isSynthetic }.minBy { it.parameterCount }.let { constructor ->
        constructor.newInstance(*constructor.parameterTypes.map(::createSample).toTypedArray())
    }
}

private val SAMPLES = mapOf(
    Boolean::class to true,
    Int::class to 1,
    Long::class to 1L,
    Double::class to 1.0,
    String::class to "WH0007270104360012",
    List::class to emptyList<Any>(),
    OkHttpClient::class to OkHttpClient(),
    EncryptionKey::class to EncryptionKey.generate(),
    File::class to File("unused"),
    StowlineException::class to StowlineException.Closed("closed"),
)

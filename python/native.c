// The extension sheaf._native, which turns Python's values into the arguments of libsheaf.
#define Py_LIMITED_API 0x030b0000
#include <Python.h>
#include <stdbool.h>
#include <stdlib.h>

#include "keywords.h"
#include "sheaf.h"

// What DLPack has beyond the types of sheaf.h.
typedef struct legacy_tensor {
  sheaf_tensor dl_tensor;
  void *manager_ctx;
  void (*deleter)(struct legacy_tensor *self);
} legacy_tensor;

typedef struct {
  uint32_t major, minor;
  void *unused[4];
  int (*borrow)(void *array, sheaf_tensor *tensor);
  int (*current_stream)(int32_t device_type, int32_t device_id, void **stream);
} exchange_api;

enum { DL_CPU = 1, DL_PINNED = 3, DL_FLOAT = 2, DL_BFLOAT = 4, DL_COMPLEX = 5, DL_READ_ONLY = 1, DL_COPIED = 2 };
static const char VERSIONED[] = "dltensor_versioned", LEGACY[] = "dltensor";

// These come from sheaf._types.
static PyObject *BadIndexError, *UnavailableError, *Prepared, *Each, *find_exchange_api, *lend, *name_of;
static PyObject *is_neg, *is_conj;  // the names of PyTorch's methods
static PyObject *keyword_numbers;   // the place in KEYWORDS of each name

static PyObject *fail(sheaf_status status) {
  PyObject *const classes[] = {
      [SHEAF_INVALID] = PyExc_ValueError,
      [SHEAF_BAD_INDEX] = BadIndexError,
      [SHEAF_UNSUPPORTED] = PyExc_NotImplementedError,
      [SHEAF_OUT_OF_MEMORY] = PyExc_MemoryError,
      [SHEAF_UNAVAILABLE] = UnavailableError,
      [SHEAF_FAILED] = PyExc_RuntimeError,
  };
  return PyErr_Format(classes[status], "%s", sheaf_error());
}

// A slot is the memory behind one argument.
typedef struct {
  PyObject *owner;
  sheaf_tensor tensor;
} slot;

typedef struct {
  size_t count, room;
  sheaf_arg *args;
  slot *slots;
  sheaf_result **results;
  void *stream;
  bool waits;  // an array on a GPU did not name its stream
} request;

// The functions that fill in a request return false with an exception set.

// add appends an argument, and takes over the reference to its owner.
static bool add(request *r, sheaf_arg arg, PyObject *owner) {
  r->slots[r->count].owner = owner;
  r->args[r->count++] = arg;
  return true;
}

static bool api_of(PyObject *kind, const exchange_api **api) {
  static PyObject *last_kind;  // which the cache of find_exchange_api keeps alive
  static const exchange_api *last_api;
  if (kind == last_kind) return *api = last_api, true;
  PyObject *capsule = PyObject_CallFunctionObjArgs(find_exchange_api, kind, NULL);
  if (!capsule) return false;
  *api = capsule == Py_None ? NULL : PyCapsule_GetPointer(capsule, "dlpack_exchange_api");
  Py_DECREF(capsule);
  if (*api && ((*api)->major != 1 || !(*api)->borrow)) *api = NULL;
  if (PyErr_Occurred()) return false;
  last_kind = kind, last_api = *api;
  return true;
}

static bool find_stream(request *r, const exchange_api *api, const sheaf_tensor *t) {
  if (t->device.device_type == DL_CPU || t->device.device_type == DL_PINNED) return true;
  r->waits |= !api;
  return !api || r->stream || api->current_stream(t->device.device_type, t->device.device_id, &r->stream) == 0;
}

// lacks refuses a tensor of PyTorch's whose values are not those in its memory.
static bool lacks(PyObject *tensor, PyObject *bit) {
  PyObject *answer = PyObject_CallMethodObjArgs(tensor, bit, NULL);
  if (answer == Py_True) {
    PyErr_SetString(PyExc_ValueError, "the view is conjugated or negated; call resolve_conj().resolve_neg() on it");
  }
  Py_XDECREF(answer);
  return !PyErr_Occurred();
}

static bool add_prepared(request *r, const char *name, PyObject *index) {
  PyObject *capsule = PyObject_GetAttrString(index, "_capsule");
  if (!capsule) return false;
  const sheaf_result *result = PyCapsule_GetPointer(capsule, VERSIONED);
  add(r, sheaf_prepared_arg(name, result), capsule);
  PyObject *kind = result ? PyObject_GetAttrString(index, "_kind") : NULL;
  const exchange_api *api;
  const bool ok = kind && api_of(kind, &api) && find_stream(r, api, &result->dl_tensor);
  Py_XDECREF(kind);
  return ok;
}

// add_lent leaves the capsule unconsumed, so that it frees its tensor when the call ends.
static bool add_lent(request *r, const char *name, PyObject *array) {
  PyObject *capsule = PyObject_CallFunctionObjArgs(lend, array, NULL);
  if (!capsule) return false;
  sheaf_arg arg = sheaf_read_only_arg(name, NULL);  // a legacy capsule does not say that it may be written
  if (PyCapsule_IsValid(capsule, LEGACY)) {
    arg.pointer = PyCapsule_GetPointer(capsule, LEGACY);
  } else if (PyCapsule_IsValid(capsule, VERSIONED)) {
    const sheaf_result *lent = PyCapsule_GetPointer(capsule, VERSIONED);
    if (lent->version.major == 1) {
      arg.pointer = &lent->dl_tensor;
      if (!(lent->flags & (DL_READ_ONLY | DL_COPIED))) arg.kind = SHEAF_TENSOR;
    }
  }
  add(r, arg, capsule);
  if (!arg.pointer) return PyErr_Format(PyExc_BufferError, "the array gave no capsule of DLPack 0 or 1");
  return find_stream(r, NULL, arg.pointer);
}

static bool add_array(request *r, const char *name, PyObject *array) {
  PyObject *kind = (PyObject *)Py_TYPE(array);
  const exchange_api *api;
  if (kind == Prepared) return add_prepared(r, name, array);
  if (!api_of(kind, &api)) return false;
  if (!api) return add_lent(r, name, array);
  sheaf_tensor *t = &r->slots[r->count].tensor;
  if (api->borrow(array, t) != 0) {
    // PyTorch's own message is a trace of its C++.
    PyErr_Clear();
    return PyErr_Format(PyExc_ValueError, "want a strided tensor in memory, of a dtype that DLPack has");
  }
  add(r, sheaf_tensor_arg(name, t), Py_NewRef(array));
  const int code = t->dtype.code;
  if (code == DL_COMPLEX && !lacks(array, is_conj)) return false;
  if ((code == DL_FLOAT || code == DL_BFLOAT || code == DL_COMPLEX) && !lacks(array, is_neg)) return false;
  return find_stream(r, api, t);
}

static bool add_ints(request *r, const char *name, PyObject *value) {
  PyObject *items = PySequence_Check(value) ? PySequence_Tuple(value) : PyTuple_Pack(1, value);
  if (!items) return false;
  const Py_ssize_t count = PyTuple_Size(items);
  PyObject *memory = PyByteArray_FromStringAndSize(NULL, count * sizeof(int64_t));
  if (memory) {
    int64_t *values = (int64_t *)PyByteArray_AsString(memory);
    add(r, sheaf_ints_arg(name, values, count), memory);
    for (Py_ssize_t i = 0; i < count && !PyErr_Occurred(); i++) values[i] = PyLong_AsLongLong(PyTuple_GetItem(items, i));
  }
  Py_DECREF(items);
  return !PyErr_Occurred();
}

static bool add_choice(request *r, const char *name, PyObject *value) {
  PyObject *text = PyUnicode_Check(value) ? Py_NewRef(value) : PyObject_CallFunctionObjArgs(name_of, value, NULL);
  return text && add(r, sheaf_choice_arg(name, PyUnicode_AsUTF8AndSize(text, NULL)), text) && !PyErr_Occurred();
}

static bool add_value(request *r, const char *name, sheaf_kind kind, PyObject *value) {
  switch (kind) {
    case SHEAF_TENSOR:
      return add_array(r, name, value);
    case SHEAF_INTS:
      return add_ints(r, name, value);
    case SHEAF_CHOICE:
      return add_choice(r, name, value);
    case SHEAF_REAL:
      return add(r, sheaf_real_arg(name, PyFloat_AsDouble(value)), NULL) && !PyErr_Occurred();
    default:
      return add(r, sheaf_int_arg(name, PyLong_AsLongLong(value)), NULL) && !PyErr_Occurred();
  }
}

static bool is_each(PyObject *value) { return (PyObject *)Py_TYPE(value) == Each; }

// blame puts the op and the argument before the message of the exception, if that is of a plain class.
static void blame(const char *op, const char *name) {
  PyObject *type = PyErr_Occurred(), *exception, *traceback;
  if (type != PyExc_TypeError && type != PyExc_ValueError && type != PyExc_OverflowError && type != PyExc_BufferError) return;
  PyErr_Fetch(&type, &exception, &traceback);
  PyErr_NormalizeException(&type, &exception, &traceback);
  PyErr_Format(type, "%s: %s: %S", op, name, exception);
  Py_DECREF(type);
  Py_XDECREF(exception);
  Py_XDECREF(traceback);
}

static bool add_keyword(request *r, const char *op, PyObject *key, PyObject *value) {
  if (value == Py_None) return true;
  PyObject *number = PyDict_GetItem(keyword_numbers, key);
  if (!number) return PyErr_Format(PyExc_TypeError, "no op takes %R", key);
  const keyword k = KEYWORDS[PyLong_AsSize_t(number)];
  const bool several = is_each(value);
  for (Py_ssize_t i = 0; i < (several ? Py_SIZE(value) : 1); i++) {
    if (!add_value(r, k.name, k.kind, several ? PyTuple_GetItem(value, i) : value)) return blame(op, k.name), false;
  }
  return true;
}

static void drop_result(PyObject *capsule) {
  if (!PyCapsule_IsValid(capsule, VERSIONED)) return;  // a consumer has it
  sheaf_result *result = PyCapsule_GetPointer(capsule, VERSIONED);
  result->deleter(result);
}

// take_results moves the results into a list of capsules, each with its device.
static PyObject *take_results(request *r) {
  PyObject *list = PyList_New(0);
  for (size_t i = 0; list && i < r->room && r->results[i]; i++) {
    const sheaf_tensor *t = &r->results[i]->dl_tensor;
    PyObject *capsule = PyCapsule_New(r->results[i], VERSIONED, drop_result);
    if (capsule) r->results[i] = NULL;
    PyObject *item = capsule ? Py_BuildValue("N(ii)", capsule, t->device.device_type, t->device.device_id) : NULL;
    if (!item || PyList_Append(list, item) != 0) Py_CLEAR(list);
    Py_XDECREF(item);
  }
  return list;
}

static PyObject *run(request *r, const char *op) {
  if (r->waits && r->stream) {
    return PyErr_Format(PyExc_ValueError, "%s: PyTorch's tensors meet other arrays on a GPU only on its default stream", op);
  }
  PyThreadState *thread = PyEval_SaveThread();
  sheaf_status status = sheaf_call(op, r->args, r->count, r->stream, r->results, r->room);
  if (status == SHEAF_OK && r->waits) status = sheaf_synchronize();
  PyEval_RestoreThread(thread);
  return status == SHEAF_OK ? take_results(r) : fail(status);
}

static PyObject *call(PyObject *Py_UNUSED(module), PyObject *const *values, Py_ssize_t positional, PyObject *keys) {
  if (positional != 1 || !keys) return PyErr_Format(PyExc_TypeError, "call takes an op's name, and keywords");
  const char *op = PyUnicode_AsUTF8AndSize(*values++, NULL);
  if (!op) return NULL;
  const Py_ssize_t count = PyTuple_Size(keys);
  request r = {.room = count + 3};  // for the arguments, and for the results, of which a sort has three
  for (Py_ssize_t i = 0; i < count; i++) r.room += is_each(values[i]) ? Py_SIZE(values[i]) : 0;
  r.args = PyMem_Calloc(r.room, sizeof *r.args + sizeof *r.slots + sizeof *r.results);
  if (!r.args) return PyErr_NoMemory();
  r.slots = (slot *)(r.args + r.room);
  r.results = (sheaf_result **)(r.slots + r.room);

  bool ok = true;
  for (Py_ssize_t i = 0; ok && i < count; i++) ok = add_keyword(&r, op, PyTuple_GetItem(keys, i), values[i]);
  PyObject *made = ok ? run(&r, op) : NULL;

  // A lender's destructor may run Python, which must not see the exception.
  PyObject *type, *exception, *traceback;
  PyErr_Fetch(&type, &exception, &traceback);
  for (size_t i = 0; i < r.room; i++) {
    Py_XDECREF(r.slots[i].owner);
    if (r.results[i]) r.results[i]->deleter(r.results[i]);
  }
  PyErr_Restore(type, exception, traceback);
  PyMem_Free(r.args);
  return made;
}

static PyObject *synchronize(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing)) {
  PyThreadState *thread = PyEval_SaveThread();
  const sheaf_status status = sheaf_synchronize();
  PyEval_RestoreThread(thread);
  return status == SHEAF_OK ? Py_NewRef(Py_None) : fail(status);
}

static void delete_legacy(legacy_tensor *t) {
  sheaf_result *result = t->manager_ctx;
  result->deleter(result);
  free(t);
}

static void drop_legacy(PyObject *capsule) {
  if (PyCapsule_IsValid(capsule, LEGACY)) delete_legacy(PyCapsule_GetPointer(capsule, LEGACY));
}

static PyObject *unversioned(PyObject *Py_UNUSED(module), PyObject *capsule) {
  sheaf_result *result = PyCapsule_GetPointer(capsule, VERSIONED);
  if (!result) return NULL;
  legacy_tensor *t = malloc(sizeof *t);
  if (!t) return PyErr_NoMemory();
  *t = (legacy_tensor){result->dl_tensor, result, delete_legacy};
  PyCapsule_SetName(capsule, "used_dltensor_versioned");
  PyObject *legacy = PyCapsule_New(t, LEGACY, drop_legacy);
  if (!legacy) delete_legacy(t);
  return legacy;
}

static void exit_with_failure(void) { exit(EXIT_FAILURE); }

static PyObject *fail_at_exit(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing)) {
  Py_AtExit(exit_with_failure);
  Py_RETURN_NONE;
}

static PyMethodDef methods[] = {
    {"call", (PyCFunction)(void (*)(void))call, METH_FASTCALL | METH_KEYWORDS,
     "Run an op. Return a capsule and a device for each result that has no out."},
    {"synchronize", synchronize, METH_NOARGS,
     "synchronize()\n--\n\nWait for the GPUs that Sheaf has used, and raise a bad index that is still unreported."},
    {"unversioned", unversioned, METH_O, "Consume a result's capsule, and return one for consumers of DLPack 0."},
    {"fail_at_exit", fail_at_exit, METH_NOARGS, "Make the process exit with status 1 once Python has shut down."},
    {0},
};

static bool number_keywords(void) {
  keyword_numbers = PyDict_New();
  for (size_t i = 0; i < sizeof KEYWORDS / sizeof *KEYWORDS && !PyErr_Occurred(); i++) {
    PyObject *number = PyLong_FromSize_t(i);
    if (number) PyDict_SetItemString(keyword_numbers, KEYWORDS[i].name, number);
    Py_XDECREF(number);
  }
  return !PyErr_Occurred();
}

PyMODINIT_FUNC PyInit__native(void) {
  static PyModuleDef module = {PyModuleDef_HEAD_INIT, .m_name = "sheaf._native", .m_size = -1, .m_methods = methods};
  PyObject *types = PyImport_ImportModule("sheaf._types");
  const bool ok = types && (BadIndexError = PyObject_GetAttrString(types, "BadIndexError")) &&
                  (UnavailableError = PyObject_GetAttrString(types, "UnavailableError")) &&
                  (Prepared = PyObject_GetAttrString(types, "Prepared")) && (Each = PyObject_GetAttrString(types, "Each")) &&
                  (find_exchange_api = PyObject_GetAttrString(types, "exchange_api")) &&
                  (lend = PyObject_GetAttrString(types, "lend")) && (name_of = PyObject_GetAttrString(types, "name_of")) &&
                  (is_neg = PyUnicode_InternFromString("is_neg")) && (is_conj = PyUnicode_InternFromString("is_conj")) &&
                  number_keywords();
  Py_XDECREF(types);
  return ok ? PyModule_Create(&module) : NULL;
}

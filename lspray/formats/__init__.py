"""All the code that exists so that what earlier releases stored still opens.

Each module takes one kind of stored data and returns it in today's form, so that no other package has to know how
an earlier release wrote it. Only plain data passes in and out.
"""
